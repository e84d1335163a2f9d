# Rules for Chrome traces, in the form that logs.yaml describes. Matching phrases rather than parsing keeps
# memory flat, and copes with the invalid JSON that some releases of Kineto write.
# Each count of census.py is a value, and a fact if it is above zero.

facts:
  windows: ['\site-packages\', '\\site-packages\\', 'python.exe', '"traceName": "*\']
  jetson: ['"name": "Xavier"', '"name": "Orin"', '"name": "NVIDIA Tegra', '"name": "NVIDIA Thor"']
  counters: ['"cat": "cuda_profiler_range"']
  graphs: ['"name": "cudaGraphLaunch', '"name": "cuGraphLaunch']
  # The profiler waits for the GPU when it stops, if it was asked for CUDA.
  synchronized: ['"name": "cudaDeviceSynchronize"']
  # Only Kineto's CUPTI code writes these.
  has-cupti: ['"cupti_version":', '"totalGlobalMem":', '"computeMajor":']
  gpu-visible: ['"totalGlobalMem":', '"computeMajor":']
  cuda-calls: ['"cat": "cuda_runtime"', '"cat": "cuda_driver"', '"cat": "Runtime"', '"cat": "gpu_mem', '"cat": "Memcpy"']
  gpu-work: ['"Device Type": 1', '"name": "aten::cudnn_', '"name": "aten::_cudnn_', '"name": "nccl:']
  operators: ['"cat": "cpu_op"', '"cat": "Operator"', '"name": "aten::', '"cat": "python_function"', '"pid": "CPU functions"']
  # PyTorch 1.11 renamed this category, and 2.7 was the first to trace on Windows.
  before-2.7: ['"cat": "Operator"']

versions: {}

healthy:
  - when: [counters]
    text: This trace is healthy. It is from CUPTI's range profiler, which records counters in place of kernel times.
  - text: 'This trace is healthy: it holds {kernels} GPU kernels, each with a time, and no launch lacks its kernel.'

rules:
  - cause: records-dropped
    phrases: [Exceeded max GPU buffer count, 'Dropped {dropped} activity records', 'stopped early? = {flag}']

  - {cause: companion-incomplete, phrases: ['The GPU trace is incomplete:']}
  - {cause: companion-not-loaded, phrases: ['GPU kernel tracing stays off:']}

  - cause: kernels-missing
    when: [kernels, missing]
    unless: [counters]
    evidence: '{missing} of {launches} launches have no kernel.'

  - cause: kernel-times-invalid
    when: [outside]
    unless: [counters]
    evidence: At least {outside} of {kernels} kernels lie outside the profiler's window.

  - cause: kernel-times-invalid
    when: [timeless]
    unless: [counters]
    evidence: '{timeless} of {kernels} kernels have no time: their duration is 0.'

  - candidates: [graph-not-traced]
    when: [graphs, missing]
    unless: [counters]
    evidence: '{missing} of {launches} launches have no kernel, and the trace launches CUDA graphs.'
    check: profile the same work without graphs.

  - phrases: ['"pid": "CUDA functions"']
    unless: &sound [kernels, counters]
    evidence: GPU times in this trace come from the legacy profiler ("CUDA functions"), which records no kernels.
    candidates: [legacy-profiler, built-without-cupti, torch-too-old]
    check: &verify run `torch-buildkit verify` with the Python that made the trace.

last_resorts:
  - when: [launches]
    unless: [kernels, counters, synchronized]
    evidence: The trace has {launches} launches, so CUPTI runs, but no kernels and no wait for the GPU at its end.
    cause: cuda-activity-not-requested

  - when: [launches]
    unless: *sound
    evidence: The trace has {launches} launches, so CUPTI runs, but none has a kernel.
    candidates: [records-out-of-range, profiling-permission, cupti-unsupported-device, cuda-activity-not-requested]
    check: profile again with KINETO_LOG_LEVEL=0, and give that output to `torch-buildkit explain`.

  - unless: [kernels, counters, operators, gpu-work]
    evidence: "The profiler's window is empty: the trace has no operator and no launch."
    cause: no-gpu-work

  - when: [cuda-calls]
    unless: *sound
    evidence: The trace has CUDA calls, so CUPTI runs, but no kernel was launched while it recorded.
    cause: no-gpu-work

  - when: [windows, before-2.7]
    unless: [kernels, counters, has-cupti]
    evidence: The trace has no kernels, and is from a PyTorch for Windows older than 2.7, which cannot record any.
    cause: built-without-cupti

  - phrases: ['"pid": "CPU functions"']
    unless: *sound
    evidence: The trace comes from the legacy profiler ("CPU functions"), which records no kernels.
    candidates: [legacy-profiler, kineto-not-built, torch-too-old]
    check: *verify

  - when: [gpu-work]
    unless: [kernels, counters, has-cupti]
    evidence: The trace shows work on a GPU, but no kernel events and no CUDA calls.
    candidates: [built-without-cupti, cuda-activity-not-requested]
    check: *verify

  - when: [has-cupti]
    unless: *sound
    evidence: The trace is from a build with CUPTI, but has no kernel events and no CUDA calls.
    candidates: [no-gpu-work, cuda-activity-not-requested, no-cuda-device, profiling-permission, cupti-multiple-subscribers]
    check: *verify

  - when: [windows]
    unless: *sound
    evidence: The trace has no kernel events, so TensorBoard shows no GPU Kernel view. On Windows, that needs PyTorch 2.7.
    candidates: [built-without-cupti, cuda-activity-not-requested]
    check: *verify

  - unless: *sound
    evidence: The trace has no kernel events and no CUDA calls, so TensorBoard shows no GPU Kernel view.
    candidates: [built-without-cupti, cuda-activity-not-requested, no-cuda-device, cpu-only-build]
    check: *verify
