# Rules for build logs and for what PyTorch prints when it is imported or profiled.
#
# A phrase ignores case, spaces, quotes and line breaks. `*` is a short gap, `%` the rest of a name, `{name}`
# a number above zero, which the fix may use, and `^` and `$` are the ends of a line.
# A fact holds if any of its phrases is anywhere in the text. So do those of `Situation.facts`, each of `versions`
# that fits, `failed` if failures.yaml finds a failure, and `error-given` if that comes with a reason. `no-question`
# holds for a failure, a build's log and a run of `verify`, none of which merely asks about profiling.
# `values` are taken from the evidence, for the fix. The first of `healthy` that holds sums up a sound text.
#
# Rules are tried from the top:
#   phrases      phrases, of which one is enough; the line that holds it is the evidence. A rule may have none
#   cause        what that proves, from the catalogue; or
#   candidates   what it may mean, likeliest first, with the `check` that decides. Skipped once one is proven.
#                A candidate is dropped if a fact in its `unless`, in the catalogue, holds
#   when         facts that must all hold
#   unless       facts, and causes proven by rules above, of which none may hold
#   until        a fact that cancels the phrases before it: the log goes on to a run that worked
#   evidence     a sentence to show in place of the line

facts:
  jetson: ['-tegra', 'nv_tegra', 'JetPack', 'jetson', 'nvidia-l4t', 'l4t-base', '-l4t-r3', 'Orin (nvgpu)', '/aarch64-linux-gnu/tegra']
  wsl: ['microsoft-standard', '/usr/lib/wsl/', 'WSL2', 'CUPTI_ERROR_WSL_DEVICE']
  windows:
    - '\site-packages\'
    - 'OS: Microsoft Windows'
    - 'platform: Windows'
    - 'identification is MSVC'
    - 'Microsoft Visual Studio'
    - 'NVIDIA GPU Computing Toolkit'
    - '[WinError'
    - ':\Users\'
    - ':\Program Files'
    - '.cpp.obj'
    - '.cu.obj'
    - 'fatal error C1'
    - 'fatal error LNK'
  macos: ['OS: macOS', 'identification is AppleClang', '/Library/Developer/', 'Xcode.app']
  gpu-visible: ['Is CUDA available: True', 'cuda.is_available() True', 'cuda.is_available()) True', 'get_device_capability() ({major},']
  gpu-hidden: ['Is CUDA available: False', 'cuda.is_available() False']
  cpu-build: ['CUDA used to build PyTorch: None', 'USE_CUDA=0,', 'USE_CUDA=OFF,', 'USE_CUDA=False,']
  cuda-build: ['USE_CUDA=ON,', 'USE_CUDA=1,', 'USE_CUDA=True,']
  kineto-flag: ['-DUSE_KINETO']
  compiler-flags: ['CXX_FLAGS=']
  has-cupti: ['.cupti', 'torch_cupti_retrofit', 'torch-cupti-retrofit', '-DHAS_CUPTI', 'with error CUPTI_', 'CUDA versions. CUPTI']
  no-cupti-flag: &no-cupti-flag ['-DLIBKINETO_NOCUPTI -', '-DLIBKINETO_NOCUPTI=ON', '-DLIBKINETO_NOCUPTI$', '-DLIBKINETO_NOCUPTI,', '-DLIBKINETO_NOCUPTI /']
  other-gpu:
    - 'USE_ROCM : ON'
    - 'USE_ROCM : 1'
    - 'USE_XPU : ON'
    - 'USE_XPU : 1'
    - 'Using Kineto with Roctracer support'
    - 'Using Kineto with XPUPTI support'
    - 'ROCM used to build PyTorch: {version}'
    - '-DUSE_ROCM -'
    - 'USE_ROCM=ON,'
  cuda-declined: ['-DUSE_CUDA=0', '-DUSE_CUDA=False', '-DUSE_CUDA=OFF -', 'USE_CUDA=0']
  cuda-configured: ['USE_CUDA : ON', 'USE_CUDA : 1', 'USE_CUDA : True']
  cupti-wanted: ['Using Kineto with CUPTI support']
  cupti-found: ['-- Found CUPTI$', 'Building with cupti']
  configure-ran: ['-- Configuring done', '-- Configuring incomplete', 'Configured Kineto', 'USE_KINETO :']
  compiling: ['Building CXX object', 'Building CUDA object', 'Building NVCC', 'bin/nvcc', 'ninja: build stopped', 'running build_ext', 'make[2]:']
  out-of-range: &dropped ['Out-of-range = {count}']
  # Python names the class only since 3.10, which no old PyTorch runs on.
  qualified-init: ['.__init__() got an unexpected']
  from-source: ['Building wheel torch-', 'TORCH_VERSION :']
  nccl-link: ['nvlink error * nccl', 'FAILED: nccl_external', 'third_party/nccl/* Error', 'build/nccl/obj/* Error']
  gpu-columns: ['Self CUDA', 'CUDA total', 'CUDA time', 'Self XPU']
  cuda-calls: ['cudaLaunchKernel', 'cuLaunchKernel', 'cudaMemcpyAsync', 'cudaDeviceSynchronize', 'cudaStreamSynchronize']
  launches: [cudaLaunchKernel, cuLaunchKernel, cudaGraphLaunch]
  operators: ['aten::']
  gpu-work: ['aten::cudnn_', 'aten::_cudnn_']
  kernel-rows: ['void at::native::', 'Memcpy HtoD', 'Memcpy DtoH', 'void cudnn::', 'void cutlass', 'sgemm_', 'xmma_', 'cudnn_winograd', 'triton_poi_',
    '0.000us 0.000us {time}us', '0.000us 0.000us {time}ms']  # A row with no CPU time and some GPU time.
  no-gpu-time: ['CUDA time total: 0.000us']
  cuda-requested: [ProfilerActivity.CUDA, use_cuda=True, use_device=cuda, 'gpu_memset,kernel']
  new-profiler: [ProfilerActivity., torch.profiler.profile, tensorboard_trace_handler]
  profiling: &profiling [profiler, profiling, kineto, CUPTI, TensorBoard, GPU kernel, CUDA kernel, GPU Summary, chrome trace]
  stepped: ['.step()', ProfilerStep]
  viewer: [TensorBoard, torch-tb-profiler, GPU Summary, Kernel view]
  graphs: [make_graphed_callables, torch.cuda.graph, CUDAGraph, 'CUDA graph', cudaGraphLaunch, reduce-overhead, graph.replay]
  counters: ['Cupti Profiler metrics :', 'profiler_metrics=', 'CUPTI_PROFILER_METRICS', 'range profiler']
  installing: ['Downloading torch-', 'Collecting torch']
  isolated: [Installing build dependencies, Getting requirements to build, pip-build-env, builds-v0, 'The build backend returned']
  not-isolated: [--no-build-isolation]
  compiled-function: [_inductor, _dynamo, torch.compile, triton]

versions:
  before-profiler: {torch: '<1.8.1'}
  since-0.4: {torch: '>=0.4'}
  since-profiler: {torch: '>=1.8.1'}
  before-1.9: {torch: '<1.9'}
  since-2.3: {torch: '>=2.3'}
  before-2.7: {torch: '<2.7'}
  since-2.7: {torch: '>=2.7'}
  before-2.11: {torch: '<2.11'}
  new-viewer: {viewer: '>=0.4.1'}
  old-viewer: {torch: '>=1.13', viewer: '<0.4.1'}

values:
  library: {'(lib[\w+.-]{1,80}?\.so(?:\.\d+)*)(?=: cannot open|: file too| =>|, needed|\S* not found)': \1}
  library_path: {'(/[\w./+-]{1,200}\.so(?:\.\d+)*): (?:undefined symbol|cannot allocate)': \1, 'required by (/[\w./+-]{1,200})\)': \1}
  product:
    libcudnn: cuDNN
    libcudss: cuDSS
    libcusparseLt: cuSPARSELt
    libnccl: NCCL
    libnvshmem: NVSHMEM
    libcutensor: cuTENSOR
    libnvinfer: TensorRT
  package:
    libopenblas: libopenblas-dev
    libmpi: libopenmpi-dev
    libomp\.: libomp-dev
    libgomp\.: libgomp1
    libnuma: libnuma1
    libatomic: libatomic1
    libgfortran\.so\.(\d): libgfortran\1
    libpython(3\.\d+): libpython\1
    libGL\.: libgl1
  pip_package:
    \byaml\b: pyyaml
    \b(?:distutils|pkg_resources)\b: '"setuptools<70"'
    \b(typing_extensions|setuptools|numpy|packaging|six|jinja2|sympy|requests|dataclasses|filelock|networkx)\b: \1
  refused: {'(?:compute|sm)_(\d{1,2})(\d)': \1.\2, '(?i)CUDA arch[a-z ]*\(?(\d{1,2}\.\d)': \1}
  # For a GPU that is too new: an older architecture whose PTX it can run.
  older_arch:
    '(?:_|[ (])(?:1[012]\.?\d)[a-z]?\b(?!\.)': '9.0'
    '(?:_|[ (])(?:9\.?0|8\.?[79])[a-z]?\b(?!\.)': '8.6'
    '(?:_|[ (])8\.?[06]\b(?!\.)': '7.5'
    '(?:_|[ (])7\.?[25]\b(?!\.)': '7.0'
  builder: {'Unknown CUDA arch \(': extension builder}
  feature: {'(?i)\b(NCCL|MPI|Gloo|LAPACK|MAGMA|MKL-?DNN|MKL|FBGEMM|Vulkan|cuDNN|NumPy|flash.attention|libuv|OpenMP|NNPACK|quantized)': \1}
  backend: {'have (NCCL|MPI)': \1}
  libuv: {libuv: libuv}
  dll_path: {'Error loading "([A-Za-z]:[\w\\/ .()~+-]{1,260}\.dll)"': \1}
  fbgemm: {'fbgemm\.dll': fbgemm.dll}
  cupti_dll: {'cupti64_[\d.]+dll': \g<0>}
  wheel_python: {'-cp3(\d{1,2})-\w+-[\w.]+\.whl': \1}
  wheel_platform: {'-cp3\d{1,2}-\w+-([\w.]+)\.whl': \1}

healthy:
  - when: [gpu-columns, kernel-rows]
    text: This table is healthy. It lists GPU kernels, so this PyTorch traces them.
  - when: [gpu-columns, cuda-calls]
    text: This table is healthy. It has GPU times and CUDA's own calls, which only CUPTI records.
  - when: [cupti-found]
    text: No known problem found. Configure found CUPTI, and the text shows no failure.
  - when: [cuda-build, kineto-flag]
    text: &equipped |
      No known problem found. This build has all that tracing needs: CUDA, Kineto and CUPTI. If a profile has no
      kernels, see whether its `activities` include ProfilerActivity.CUDA. To prove that it traces, run:
        torch-buildkit verify
  - when: [wheel-traces, gpu-visible]
    text: *equipped
  - when: [gpu-visible]
    text: |
      No known problem found. This PyTorch sees a GPU, but the text does not show whether it was built with CUPTI.
      This does:
        torch-buildkit verify
  - text: |
      No known problem found, and the text shows no failure. If something did fail, save all of its output (2>&1,
      and -v for pip). To check the PyTorch itself, run:
        torch-buildkit verify

rules:
  # The machine

  - cause: disk-full
    phrases:
      - No space left on device
      - Disk quota exceeded
      - not enough space on the disk
      - 'ptxas fatal : Internal error: writing file'
      - 'LNK1180: insufficient disk space'
      - 'LNK1106: invalid file or disk full'
      - 'ERROR_DISK_FULL'

  - cause: compiler-oom
    phrases:
      - Killed signal terminated program
      - 'internal compiler error: Killed'
      - 'unable to execute command: Killed'
      - terminated with signal 9
      - died due to signal 9
      - 'cc1plus: out of memory'
      - 'cc1: out of memory'
      - out of memory allocating {size} bytes after a total of
      - compiler is out of heap space
      - 'FAILED: [code=137]'
      - virtual memory exhausted
      - 'LLVM ERROR: out of memory'
      - 'Catastrophic error: out of memory'
      - 'ptxas fatal : Memory allocation failure'
      - 'failed to set dynamic section sizes: memory exhausted'
      - 'final link failed: memory exhausted'
      - 'final link failed: Cannot allocate memory'
      - 'ninja: fatal: posix_spawn: Cannot allocate memory'
      - 'ninja: fatal: fork: Cannot allocate memory'
      - 'error C1060'
      - 'error C1076'
      - 'error C1002'
      - 'error C3859'
      - 'error LNK1102'
      - Killed process {pid} (cc1plus)
      - Killed process {pid} (cicc)
      - Killed process {pid} (ptxas)
      - Killed process {pid} (ld

  - cause: compiler-oom
    when: [compiling]
    phrases: ['^Killed$', '{pid} Killed * nvcc', '] Error 137', '] Killed$', ': Cannot allocate memory$']

  - cause: pip-out-of-memory
    when: [installing]
    unless: [compiling, from-source]
    phrases: ['MB) Killed$', 'eta 0:00:{second} Killed$', 'eta 0:00:0{second} Killed$']

  - candidates: [compiler-oom]
    unless: [pip-out-of-memory]
    phrases: ['^Killed$']
    check: &memory look for "Out of memory" in `sudo dmesg -T`, or build again with MAX_JOBS=1.

  - cause: windows-path-too-long
    phrases:
      - 'unable to create file * Filename too long'
      - 'cannot create directory * Filename too long'
      - 'Filename longer than 260 characters'
      - 'The filename or extension is too long'
      - '[WinError 206]'
      - 'exceeds the OS max path limit'
      - 'must be less than 260 characters'
      - 'does not have Windows Long Path support enabled'
      - "Cannot open compiler generated file: '': Invalid argument"

  - cause: windows-path-too-long
    when: [windows]
    phrases: [&dirty "manifest 'build.ninja' still dirty after", Filename too long]

  - candidates: [clock-skew, windows-path-too-long]
    phrases: [*dirty]
    check: compare `date` with the times of the source files; on Windows, look at the length of the paths.

  # The toolchain

  - cause: unsupported-host-compiler
    phrases:
      - unsupported GNU version! gcc versions later than {gcc}
      - unsupported GNU version
      - unsupported clang version
      - unsupported Microsoft Visual Studio version
      - 'STL1002: Unexpected compiler version'
      - is greater than the maximum required version by CUDA
      - 'of the host compiler * is not supported'
      - 'nvcc fatal : Host compiler targets unsupported OS'

  - cause: host-compiler-too-old
    phrases:
      - GCC-{gcc} or newer is required
      - You need C++{standard} to compile PyTorch
      - C++{standard} or later compatible compiler is required
      - You're trying to build PyTorch with a too old version of GCC
      - unrecognized command line option '-std=c++
      - unrecognized command-line option '-std=c++
      - unrecognized command line option '-std=gnu++
      - 'requires the language dialect "CXX'

  - cause: host-compiler-too-new
    phrases:
      - "is defined in header '<cstdint>'"
      - "error: 'uint{bits}_t' does not name a type"
      - "error: 'numeric_limits' is not a member of 'std'"

  - cause: unsupported-python
    phrases: ['You are using Python * is required', Python 2 has reached end-of-life and is no longer supported]

  - cause: missing-program
    phrases:
      - Cannot find compiler 'cl.exe' in PATH
      - 'Microsoft Visual C++ {version} or greater is required'
      - No CMAKE_CXX_COMPILER could be found
      - No CMAKE_C_COMPILER could be found
      - CMake was unable to find a build program
      - Ninja is required to load C++ extensions
      - 'cmake: command not found'
      - 'g++: command not found'
      - "No such file or directory: 'cmake'"
      - "cannot execute 'cc1plus'"

  - cause: cuda-toolkits-mixed
    phrases:
      - Found two conflicting CUDA
      - but the CUDA headers say the version is
      - mismatches the version that was used to compile PyTorch
      - CUDA * does not match the version * compile

  - candidates: [cuda-toolkits-mixed]
    when: [two-cudas, error-given, compiling]
    unless: [from-source]
    evidence: This PyTorch and the toolkit are for different major versions of CUDA.
    check: compare `nvcc --version` with torch.version.cuda.

  - cause: nvcc-libstdcxx-incompatible
    phrases:
      - 'std_function.h:* error: parameter packs not expanded'
      - 'error: identifier "_Float{bits}" is undefined'
      - 'error: identifier "__float128" is undefined'
      - 'error: identifier "__builtin_ia32_%" is undefined'
      - 'error: identifier "__builtin_dynamic_object_size" is undefined'
      - 'type_traits(* error: identifier "__is_'
      - 'type_traits(* error: type name is not allowed'
      - 'c++config.h(* error: user-defined literal operator not found'
      - 'mathcalls.h(* error: exception specification is incompatible'
      - "basic_string.tcc:* error: cannot call member function * _M_set_sharable"

  - cause: unsupported-gpu-arch
    phrases:
      - Unsupported gpu architecture
      - Unsupported CUDA gpu architecture
      - Unknown CUDA arch (
      - Unknown CUDA Architecture Name
      - Unknown CUDA Architecture Version
      - is not defined for option 'gpu-architecture'
      - is not defined for option 'gpu-name'

  - cause: cuda-too-old
    phrases:
      - PyTorch requires CUDA {cuda} or above
      - PyTorch requires CUDA {cuda} and above
      - Caffe2 requires CUDA {cuda}
      - is only supported on CUDA {cuda} and above
      - "Value 'c++17' is not defined for option 'std'"
      - "Value 'c++20' is not defined for option 'std'"
      - 'requires the language dialect "CUDA17"'
      - 'requires the language dialect "CUDA20"'
      - 'Could NOT find CUDA: Found unsuitable version'
      - 'Could NOT find CUDAToolkit: Found unsuitable version'

  - cause: cuda-too-new
    phrases:
      - 'error: namespace "thrust" has no member "swap"'
      - 'ATen/core/boxing/impl/boxing.h:* error: expected primary-expression'
      - 'error: namespace "at_cuda_detail::cub" has no member "Debug"'
      - 'error: namespace "at::cuda::detail::cub" has no member "Debug"'

  - cause: nccl-on-jetson
    when: [nccl-link]
    phrases: [with max regcount of]

  - cause: nccl-on-jetson
    when: [jetson]
    unless: [compiler-oom, disk-full, unsupported-gpu-arch]
    phrases: ['FAILED: nccl_external']

  - cause: cupti-headers-too-old
    phrases: [CUPTI_% was not declared]

  - cause: relocation-overflow
    phrases:
      - relocation truncated to fit
      - relocation overflows omitted
      - 'error: relocation overflow'
      - 'relocation R_X86_64_% out of range'
      - 'relocation R_AARCH64_% out of range'
      - PC-relative offset overflow in PLT entry
      - failed to convert GOTPCREL relocation
      - 'error LNK1248'
      - 'error LNK1189'

  - cause: cmake4-policy
    phrases: ['Compatibility with CMake < 3.5 has been removed']

  - cause: cmake-too-old
    phrases:
      - CMake {cmake} or higher is required. You are running
      - no cmake or cmake3 with version >= {cmake}

  - cause: numpy2-incompatible
    phrases:
      - compiled using NumPy 1.x cannot be run in
      - _ARRAY_API not found
      - module compiled against ABI version 0x1
      - 'ValueError: numpy.dtype size changed'

  - cause: numpy-too-old
    phrases: [module compiled against API version * but this version of numpy is]

  - cause: setuptools-too-new
    phrases:
      - cannot import name 'packaging' from 'pkg_resources'
      - module 'distutils' has no attribute '_msvccompiler'
      - module 'distutils' has no attribute 'version'
      - module 'distutils._msvccompiler' has no attribute

  - cause: nvtoolsext-missing
    phrases:
      - Failed to find nvToolsExt
      - 'CUDA::nvToolsExt but the target was not found'
      - '^LIBNVTOOLSEXT$'
      - -lLIBNVTOOLSEXT-NOTFOUND
      - includes non-existent path * NvToolsExt

  - cause: missing-submodule
    phrases:
      - Did you run 'git submodule update
      - 'Could not find any of CMakeLists.txt, Makefile'
      - 'third_party/* does not contain a CMakeLists.txt'
      - 'third_party/* which is not an existing directory'
      - Submodule initalization failed
      - Submodule initialization failed
      - 'Please run: git submodule update --init'

  # Configure

  - cause: static-cupti-breaks-exceptions
    phrases: [statically linking against CUPTI causes exceptions]

  - cause: cuda-not-detected
    unless: [other-gpu, cuda-too-old]
    until: cuda-configured
    phrases:
      - CUDA_TOOLKIT_ROOT_DIR not found or specified
      - 'Could NOT find CUDA (missing'
      - 'Could NOT find CUDAToolkit (missing'
      - 'CUDA cannot be found. Depending on whether'
      - Not compiling with CUDA. Suppress
      - No CMAKE_CUDA_COMPILER could be found
      - 'Failed to find nvcc.'
      - Could not find nvcc, please set
      - Could not find `nvcc` executable in
      - No CUDA toolset found
      - CUDA_HOME environment variable is not set
      - 'nvcc: command not found'

  - cause: cpu-only-build
    when: [cuda-declined]
    unless: [other-gpu, cuda-not-detected]
    until: cuda-configured
    phrases: &cuda-off
      - 'USE_CUDA : OFF'
      - 'USE_CUDA : 0$'
      - 'USE_CUDA : False'
      - '-- Not using CUDA$'
      - disabling CUDA because NOT USE_CUDA is set
      - disabling CUDA because USE_CUDA is set false
      - 'USE_CUDA:BOOL=OFF'
      - 'USE_CUDA:BOOL=0'

  - cause: cuda-not-detected
    unless: [other-gpu, cpu-only-build, cuda-too-old]
    until: cuda-configured
    phrases: *cuda-off

  - cause: cupti-not-found-at-configure
    unless: &no-cuda [other-gpu, cuda-not-detected, cpu-only-build]
    until: cupti-found
    phrases:
      - Could not find CUPTI library
      - but CUPTI was not found
      - CUPTI not found
      - Could NOT find CUPTI (missing
      - CUPTI_LIBRARY_PATH-NOTFOUND
      - 'CUDA::cupti but the target was not found'
      - 'cupti.h: No such file'
      - "'cupti.h' file not found"
      - "Cannot open include file: 'cupti.h'"
      - cannot find -lcupti
      - unable to find library -lcupti

  - cause: stale-cmake-cache
    when: [cupti-wanted]
    unless: *no-cuda
    until: cupti-found
    phrases: &no-search [Using CPU-only version of Kineto]

  - cause: stale-cmake-cache
    unless: *no-cuda
    phrases: ['LIBKINETO_NOCUPTI:STRING=ON', 'LIBKINETO_NOCUPTI:BOOL=ON']

  - cause: stale-cmake-cache
    phrases:
      - is different than the directory * where CMakeCache.txt was created
      - Does not match the generator used previously

  - cause: cupti-not-found-at-configure
    when: [windows]
    unless: &explained [other-gpu, cuda-not-detected, cpu-only-build, stale-cmake-cache]
    until: cupti-found
    phrases: *no-search

  - candidates: [stale-cmake-cache, cuda-not-detected, cupti-not-found-at-configure]
    unless: *explained
    until: cupti-found
    phrases: *no-search
    check: delete build/CMakeCache.txt, configure again and explain the whole log.

  - cause: cupti-not-found-at-configure
    unless: *explained
    until: cupti-found
    phrases:
      - CUPTI unavailable or disabled
      - building CPU-only profilers
      - Configured Kineto (CPU)

  - cause: kineto-not-built
    unless: [cupti-not-found-at-configure, cuda-not-detected, cpu-only-build]
    until: cupti-found
    phrases: ['USE_KINETO : OFF', 'USE_KINETO : 0$', 'USE_KINETO : False', 'USE_KINETO:BOOL=OFF', 'USE_KINETO:BOOL=0']

  # Install and import

  - cause: python-package-missing
    when: [failed]
    phrases:
      - 'Missing build dependency: Unable to'
      - No module named 'yaml'$
      - No module named 'distutils'$
      - No module named 'pkg_resources'$
      - No module named 'typing_extensions'$
      - No module named 'setuptools'$
      - No module named 'numpy'$
      - No module named 'packaging'$
      - No module named 'six'$
      - No module named 'jinja2'$
      - No module named 'sympy'$
      - No module named 'requests'$
      - No module named 'dataclasses'$
      - No module named 'filelock'$
      - No module named 'networkx'$

  - cause: build-isolation
    when: [failed, isolated]
    unless: [not-isolated]
    phrases: [No module named 'torch'$, Unable to import torch, PyTorch is required, torch is not installed]

  - cause: torch-not-installed
    when: [failed]
    unless: [build-isolation]
    phrases: [No module named 'torch'$]

  - cause: imported-from-source-folder
    phrases: [It appears that PyTorch has loaded the `torch/_C` folder, "No module named 'torch._C'$", "No module named 'torch.version'",
      "from 'torch._C' (unknown location)"]

  - cause: mkl-too-new
    phrases: ['undefined symbol: iJIT_']

  - cause: executable-stack
    phrases: [cannot enable executable stack as shared object requires]

  - cause: library-shadowing
    phrases: ['/libtorch/lib/lib%.so: undefined symbol']

  - cause: incompatible-wheel
    unless: [library-shadowing]
    phrases:
      - is not a supported wheel on this platform
      - 'requires a different Python: * not in'
      - A path dependency is incompatible with the current platform
      - A URL dependency is incompatible with the current platform
      - 'wrong ELF class: ELFCLASS'
      - '[WinError 193]'
      - is not a valid Win32 application
      - but is an incompatible architecture
      - 'cannot execute binary file: Exec format error'
      - 'Python version mismatch: module was compiled for'
      - does not define module export function (PyInit__C)
      - 'undefined symbol: _Py'
      - 'undefined symbol: Py'

  - cause: no-matching-wheel
    phrases:
      - Could not find a version that satisfies the requirement torch==
      - Could not find a version that satisfies the requirement torch>
      - Could not find a version that satisfies the requirement torch (
      - No matching distribution found for torch==
      - No matching distribution found for torch>
      - No matching distribution found for torch$
      - torch==* has no wheels with a matching
      - "torch==* can't be installed because it doesn't have a source distribution or wheel"

  - cause: glibc-too-old
    phrases: ['version `GLIBC_{version}%'' not found']

  - cause: libstdcxx-too-old
    phrases: ['version `GLIBCXX_{version}'' not found', 'version `CXXABI_{version}'' not found',
      'undefined reference to *@GLIBCXX_3', 'undefined reference to *@CXXABI_1']

  - cause: static-tls-exhausted
    phrases: [cannot allocate memory in static TLS block, cannot load any more object with static TLS]

  - cause: library-shadowing
    phrases:
      - 'undefined symbol: cupti'
      - 'undefined symbol: __nvJitLink'
      - 'undefined symbol: cublasLt'
      - 'undefined symbol: nccl'
      - 'undefined symbol: cudnn'
      - 'undefined symbol: cuda%, version libcudart'
      - 'version libcupti.so% not defined in file'
      - 'version libcublasLt.so% not defined in file'
      - 'version libcudart.so% not defined in file'
      - version `libcupti.so% not found
      - '[WinError 127]* Error loading'
      - '[WinError 1114]* Error loading'
      - 'cuDNN version incompatibility: PyTorch was compiled'
      - CUDA driver is a stub library

  - cause: libcupti-not-found
    phrases:
      - 'libcupti.so.{version}: cannot open shared object'
      - 'libcupti.so: cannot open shared object'
      - 'libcupti.so.{version}: file too short'
      - 'libcupti.so.{version}: invalid ELF header'
      - libcupti.so.{version} => not found
      - libcupti.so% not found in the system path
      - libcupti.so.{version}, needed by * not found

  - cause: paging-file-too-small
    phrases: ['[WinError 1455]', The paging file is too small]

  - cause: windows-dll-missing
    unless: [library-shadowing, paging-file-too-small]
    phrases:
      - .dll" or one of its dependencies
      - .dll' (or one of its dependencies)
      - DLL load failed while importing _C
      - 'from torch._C import * DLL load failed'
      - cupti64_%.dll was not found

  - cause: cuda-library-not-found
    phrases:
      - 'libcudart.so%: cannot open shared object'
      - 'libcublas%: cannot open shared object'
      - 'libcudnn%: cannot open shared object'
      - 'libcusparse%: cannot open shared object'
      - 'libcufft.so%: cannot open shared object'
      - 'libcurand.so%: cannot open shared object'
      - 'libnccl.so%: cannot open shared object'
      - 'libcusolver%: cannot open shared object'
      - 'libcudss%: cannot open shared object'
      - 'libcudla%: cannot open shared object'
      - 'libcufile%: cannot open shared object'
      - 'libcutensor%: cannot open shared object'
      - 'libnv%: cannot open shared object'
      - 'libnpp%: cannot open shared object'
      - 'libcublas%[0-9] not found in the system path'
      - 'libcudnn%[0-9] not found in the system path'
      - 'libnv%[0-9] not found in the system path'

  - cause: extension-mismatch
    phrases:
      - operator torchvision::nms does not exist
      - Couldn't load custom C++ ops
      - 'torchvision/_C.so: undefined symbol'
      - 'torchaudio%.so: undefined symbol'
      - '-linux-gnu.so: undefined symbol: _ZN2at'
      - '-linux-gnu.so: undefined symbol: _ZNK2at'
      - '-linux-gnu.so: undefined symbol: _ZN3c10'
      - '-linux-gnu.so: undefined symbol: _ZNK3c10'
      - '-linux-gnu.so: undefined symbol: _ZN5torch'
      - '-linux-gnu.so: undefined symbol: _ZN6caffe2'
      - 'libtorch_cuda_cu.so: cannot open shared object'
      - 'libtorch_cuda_cpp.so: cannot open shared object'
      - PyTorch and torchvision were compiled with different CUDA
      - PyTorch and TorchAudio were compiled with different CUDA

  # Profiling

  - cause: torch-too-old
    unless: [since-0.4, qualified-init]
    phrases: [unexpected keyword argument 'use_cuda']

  - cause: torch-too-old
    phrases:
      - unexpected keyword argument 'use_kineto'
      - No module named 'torch.profiler'
      - module 'torch' has no attribute 'profiler'

  - cause: cpu-only-build
    unless: [other-gpu, cuda-not-detected]
    phrases:
      - Torch not compiled with CUDA enabled
      - PyTorch is not linked with support for cuda devices
      - PyTorch was compiled without CUDA
      - PyTorch was not built with cuda

  - cause: kineto-not-built
    phrases: [Requested Kineto profiling but Kineto is not available]

  - cause: wheel-lacks-gpu-arch
    phrases:
      - no kernel image is available for execution
      - is not compatible with the current PyTorch installation
      - PyTorch no longer supports this GPU because it is too old
      - cudaErrorNoKernelImageForDevice

  - cause: distributed-not-built
    phrases:
      - module 'torch.distributed' has no attribute 'is_initialized'
      - module 'torch.distributed' has no attribute '%group'
      - module 'torch.distributed' has no attribute 'ReduceOp'
      - module 'torch.distributed' has no attribute 'Logger'
      - No module named 'torch._C._distributed_
      - torch.distributed is not available
      - 'AttributeError: module ''torch._C'' has no attribute ''_c10d_init'''

  - cause: feature-not-built
    when: [failed]
    unless: [cpu-only-build]
    phrases:
      - Distributed package doesn't have % built in
      - requires compiling PyTorch with
      - library not found in compilation
      - ATen not compiled with
      - 'Error: * PyTorch was compiled without'
      - 'Error: * PyTorch % not % compiled with'
      - 'Error: * PyTorch % not built with'
      - PyTorch was buil% without
      - backend was not linked to the build
      - was not enabled for build
      - Didn't find engine for operation quantized

  - cause: triton-unusable
    phrases:
      - Cannot find a working triton installation
      - too old to be supported by the triton GPU compiler
      - Triton only supports devices of
      - 'Triton Error [CUDA]: device kernel image is invalid'
      - PTXASError
      - Cannot find ptxas
      - Windows not yet supported for torch.compile
      - No matching distribution found for triton

  - cause: triton-unusable
    when: [failed]
    phrases: ["No module named 'triton", "cannot import name '%' from 'triton", "module 'triton%' has no attribute"]

  - cause: missing-program
    when: [compiled-function]
    phrases: [Failed to find C compiler, No working C++ compiler found, 'Compiler: cl is not found']

  - cause: driver-mismatch
    phrases:
      - Driver/library version mismatch
      - forward compatibility was attempted on non supported HW
      - system has unsupported display driver / cuda driver combination

  - cause: driver-too-old
    phrases:
      - The NVIDIA driver on your system is too old
      - CUDA driver version is insufficient for CUDA runtime version
      - PTX was compiled with an unsupported toolchain

  - cause: driver-too-old
    when: [driver-older]
    phrases: [CUPTI_ERROR_NOT_INITIALIZED, 'Is CUDA available: False']

  - cause: no-cuda-device
    phrases:
      - Found no NVIDIA driver on your system
      - No CUDA GPUs are available
      - no CUDA-capable device is detected
      - CUDA_ERROR_NO_DEVICE
      - NvRmMemInitNvmap failed with
      - couldn't communicate with the NVIDIA driver
      - 'libcuda.so.1: cannot open shared object'

  - cause: library-not-found
    unless: [libcupti-not-found, cuda-library-not-found, extension-mismatch, no-cuda-device]
    phrases: [cannot open shared object file, 'Library not loaded: ']

  - cause: trace-invalid-json
    phrases:
      - 'Failed to parse profile data * Exception=Invalid'
      - 'Failed to parse profile data * Exception=Expecting'
      - 'torch_tb_profiler* JSONDecodeError'
      - 'JSONDecodeError: Invalid \escape'
      - Unexpected token * in JSON at position
      - Bad escaped character in JSON
      - json_parser_failure

  - cause: viewer-too-old
    when: [old-viewer]
    unless: [failed]
    phrases: [torch-tb-profiler, torch_tb_profiler]

  - cause: records-dropped
    phrases:
      - Dropped {dropped} activity records
      - Exceeded max GPU buffer count
      - stopped early? = {flag}
      - activity collection was stopped early

  - cause: companion-incomplete
    phrases: ['The GPU trace is incomplete:']

  - cause: profiler-not-running
    phrases:
      - Can't disable % profiler when it's not running
      - Expected debug info of type
      - must run in same thread as registerClient
      - Profiler is not enabled in main thread
      - but profiler is not enabled!
      - Profiler was expected to be enabled
      - Expected profiler to be enabled

  - cause: profiler-already-running
    phrases: [Profiler is already enabled, profiler traces are not reentrant, context manager is not reentrant, already an active Python tracer]

  - cause: profile-not-ready
    phrases:
      - Profiler didn't finish running
      - can't export a trace that didn't finish running
      - Trace is already saved
      - Profiler must be initialized before
      - Expected profiling results
      - 'assert self.profiler * AssertionError'
      - "profiler.py* 'NoneType' object has no attribute 'save'"
      - "profiler.py* 'NoneType' object has no attribute '%events'"

  - cause: profiler-option-wrong
    phrases: [export_stacks() requires with_stack, required for memory profiling, Invalid profiler schedule arguments]

  - cause: profiler-in-workers
    phrases: ['profiler_cuda.cpp:* initialization error']

  - candidates: [profiler-in-workers]
    when: [profiling]
    phrases: [DataLoader worker (pid]
    check: run it once without the profiler.

  - cause: profiler-failed
    phrases: [Python replay stack is empty, 'INTERNAL ASSERT FAILED at * profiler']

  - candidates: [graph-not-traced]
    when: [graphs, profiling]
    phrases: [illegal memory access, unspecified launch failure, Segmentation fault, operation not permitted when stream is capturing]
    check: run it without the CUDA activity, or without graphs. If it still fails, the fault is the program's.

  - cause: profiling-permission
    phrases:
      - error CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
      - 'error: CUPTI_ERROR_INSUFFICIENT_PRIVILEGES'
      - '35: CUPTI_ERROR_INSUFFICIENT_PRIVILEGES'
      - CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)
      - ^CUPTI_ERROR_INSUFFICIENT_PRIVILEGES$
      - CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES
      - does not have permission to access NVIDIA GPU Performance Counters
      - does not have permission to profile

  - cause: cupti-multiple-subscribers
    phrases:
      - CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
      - cuptiSubscribe* CUPTI_ERROR_MAX_LIMIT_REACHED
      - getCuptiStatus() failed with error CUPTI_ERROR_MAX_LIMIT_REACHED
      - CUPTI_ERROR_HARDWARE_BUSY

  - cause: cupti-unsupported-device
    phrases:
      - CUPTI_ERROR_INVALID_DEVICE
      - CUPTI_ERROR_% DEVICE_NOT_SUPPORTED
      - CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED

  - cause: no-cuda-device
    when: [gpu-hidden]
    unless: [driver-too-old, cpu-only-build, library-shadowing]
    phrases: &not-initialized [CUPTI_ERROR_NOT_INITIALIZED]

  - cause: profiling-permission
    when: [wsl, gpu-visible]
    phrases: *not-initialized

  - candidates: [library-shadowing, driver-too-old, profiling-permission]
    when: [gpu-visible]
    phrases: *not-initialized
    check: &verify run `torch-buildkit verify` with the same Python and environment.

  - candidates: [no-cuda-device, library-shadowing, driver-too-old, profiling-permission]
    unless: [gpu-visible]
    phrases: *not-initialized
    check: *verify

  - cause: records-out-of-range
    when: [out-of-range]
    unless: [counters]
    phrases: [&empty GPU trace is empty]

  - candidates: &no-counters [counters-missed-context, cupti-multiple-subscribers, profiling-permission]
    when: [counters]
    phrases: [*empty, &unmatched 'kineto events: {count} vs. 0 reassociated', No CUDA contexts, No ranges]
    check: &empty-profile start an empty profile before any CUDA work, and see whether the counters then appear.

  - cause: cpu-only-build
    when: [cpu-build]
    unless: [other-gpu]
    phrases:
      - &disabled CUDA is not available, disabling CUDA profiling
      - &only-cpu '{<ProfilerActivity.CPU: 0>}'
      - &no-activities No activities specified for
      - 'Build settings:'

  - cause: no-cuda-device
    unless: [cpu-only-build, driver-too-old]
    phrases: [*disabled]

  - cause: no-cuda-device
    when: [gpu-hidden]
    unless: [cpu-only-build, driver-too-old]
    phrases: &no-cuda-activity [*only-cpu, *no-activities]

  - cause: built-without-cupti
    unless: &not-the-build
      - other-gpu
      - cupti-not-found-at-configure
      - stale-cmake-cache
      - cuda-not-detected
      - cpu-only-build
      - kineto-not-built
      - no-cuda-device
    phrases:
      - CUPTI tracing is not available
      - Legacy CUDA profiling requires use_cpu=True
      - No activities specified for Kineto profiler

  - cause: built-without-cupti
    when: [gpu-visible]
    unless: *not-the-build
    phrases: *no-cuda-activity

  - cause: built-without-cupti
    when: [no-cupti-flag]
    unless: *not-the-build
    phrases: *no-cuda-activity

  - candidates: [built-without-cupti, no-cuda-device, cpu-only-build]
    unless: *not-the-build
    phrases: *no-cuda-activity
    check: *verify

# Rules that count only if none above found anything, and never on a single line of a running command.
last_resorts:
  - cause: companion-not-loaded
    phrases: ['GPU kernel tracing stays off:']

  - candidates: [compiler-crash, compiler-oom, disk-full]
    phrases:
      - died due to signal
      - died with status 0xC0000
      - 'internal compiler error'
      - 'PLEASE submit a bug report to'
      - frontend command failed
      - 'unable to execute command: Segmentation fault'
      - terminated with signal 11
      - 'error C1001'
      - 'error LNK1000'
    check: &resources look for "Out of memory" in `sudo dmesg -T`, and run `df -h . /tmp`.

  - cause: wheel-for-another-cpu
    when: [x86_64]
    phrases: &illegal [Illegal instruction, 'Signals.SIGILL: 4', 'exit code -1073741795', '0xc000001d']

  - candidates: [openblas-wrong-cpu, wheel-for-another-cpu]
    phrases: *illegal
    check: run `python3 -c "import numpy"`. If that dies too, on a Jetson or another Arm board, it is NumPy.

  - candidates: [no-cuda-device, profiling-permission, cupti-multiple-subscribers, library-shadowing]
    phrases: [CUPTI initialization failed, failed with error CUPTI_ERROR_]
    check: *verify

  - candidates: [no-gpu-work, records-out-of-range]
    phrases: [*empty, *unmatched, No Valid Trace Events]
    check: *verify

  - candidates: [kernel-times-invalid]
    phrases: [') < runtime timestamp (', '"ts": 0, "dur": 0', '"ts": 0.000 * "dur": 0.000']
    check: explain the trace.

  - candidates: [records-out-of-range]
    phrases: *dropped
    check: explain the trace. A schedule's warm-up drops some records too, and that does no harm.

  - candidates: [library-shadowing]
    phrases: ['/torch/lib/lib%.so%: undefined symbol: _Z']
    check: run `ldd` on the library that the line names, and look for a libc10 or libtorch from elsewhere.

  - cause: library-mismatch
    unless: [compiling]
    phrases: ['.so%: undefined symbol', "' not found (required by", 'not defined in file * with link time reference', 'Symbol not found: _']

  - candidates: [feature-not-built]
    phrases: [Torch was not compiled with, PyTorch was compiled without, PyTorch is not compiled with]
    check: see whether you need it. This is only a warning, and PyTorch went on by a slower way.

  - candidates: [numpy2-incompatible]
    phrases: ['RuntimeError: Numpy is not available', 'FAILED: * tensor_numpy.cpp.o']
    check: run `python -m pip show numpy torch`.

  - candidates: [windows-path-too-long]
    phrases: [(see CMAKE_OBJECT_PATH_MAX), The command line is too long, The input line is too long]
    check: see whether the build failed; CMake's warning alone is harmless.

  - candidates: [nvcc-libstdcxx-incompatible]
    phrases: ['/include/c++/{gcc}/%({row}): error', '/include/c++/{gcc}/bits/%({row}): error']
    check: compare the compiler with the toolkit, with `torch-buildkit doctor`.

  - candidates: [compiler-oom]
    phrases: ['{pid} Killed', '] Error 137', 'exit code: 137', 'exit status 137', 'OOMKilled: true', 'Signals.SIGKILL: 9']
    check: *memory

  - candidates: [disk-full]
    phrases: ['fatal : Could not write file', 'fatal : Could not open output file', 'LNK1201: error writing to program database']
    check: see whether the folder of the file that the line names is full, or not writable.

  - candidates: [compiler-oom, disk-full]
    unless: [error-given]
    phrases: ['FAILED: *.cu.o$', 'FAILED: *.cpp.o$', 'FAILED: *.cu.obj$']
    check: *resources

  - candidates: [python-package-missing]
    phrases: [Failed to get generated_]
    check: see which Python the log names. PyTorch's code generator runs in it, and its error is above this line.

  - candidates: [viewer-too-old, trace-invalid-json]
    when: [failed]
    phrases: [torch_tb_profiler/, torch_tb_profiler\]
    check: give `explain` the trace.

  - candidates: [profiler-failed]
    when: [failed]
    phrases: [torch/profiler/, torch\profiler\, 'torch/autograd/profiler%.py* in _%__', in export_chrome_trace, csrc/profiler, csrc/autograd/profiler, classes.profiler]
    check: run it once without the profiler.

  - candidates: [static-cupti-breaks-exceptions, uncaught-exception]
    phrases: [terminate called after throwing an instance of]
    check: >-
      run python -c "import torch; torch.ones(2) @ torch.ones(3)". A RuntimeError means that exceptions work;
      an abort means that the build broke them.

  - cause: built-without-cupti
    unless: [other-gpu, cupti-found]
    phrases: *no-cupti-flag

  # Output that reports no error: a table, collect_env, torch.__config__.show(), or a question about profiling

  - cause: cpu-only-build
    when: [cpu-build]
    unless: [other-gpu, no-question]
    phrases: &described
      - 'PyTorch version:'
      - 'PyTorch built with:'
      - CPU time avg
      - Self CPU time total
      - Calls CPU total CUDA total
      - profiler
      - profiling
      - GPU kernel
      - CUDA kernel
      - GPU Summary
      - TensorBoard

  - cause: torch-too-old
    when: [before-profiler]
    unless: [other-gpu, no-question]
    phrases: *described

  - cause: kineto-not-built
    when: [windows, before-1.9]
    unless: [no-question]
    phrases: *described

  - cause: kineto-not-built
    when: [cuda-build, compiler-flags]
    unless: [kineto-flag, other-gpu, failed]
    phrases: ['Build settings:']

  - cause: built-without-cupti
    when: [windows, before-2.7]
    unless: [has-cupti, cuda-calls, kernel-rows, other-gpu, no-question]
    phrases: *described

  - cause: cpu-only-build
    when: [macos]
    unless: [no-question]
    phrases: *profiling

  - candidates: [cpu-only-build]
    when: [linux, aarch64, before-2.11]
    unless: [no-question]
    phrases: *profiling
    check: run `torch-buildkit verify`. Before 2.11, the wheel that pip finds for Arm has no CUDA.

  - cause: torch-not-installed
    unless: [no-question]
    phrases: ['PyTorch version: N/A']

  - cause: no-cuda-device
    unless: [other-gpu, failed]
    phrases: ['Is CUDA available: False']

  - cause: cuda-activity-not-requested
    unless: [cuda-requested, gpu-columns, failed]
    phrases: ['activities=[%ProfilerActivity.CPU]']

  - candidates: [no-trace-written]
    unless: [no-question, stepped, operators, cuda-calls]
    phrases: ['schedule(wait=', 'schedule(skip_first=']
    check: see whether the loop calls prof.step(). This text sets a schedule, and shows no such call.

  - cause: no-gpu-work
    when: [cuda-calls]
    unless: [launches, operators, kernel-rows, gpu-columns]
    phrases: &table [CPU time avg, Self CPU time total, 'Name Self CPU', Calls CPU total CUDA total]

  - candidates: [no-gpu-work]
    when: [cuda-calls]
    unless: [launches, kernel-rows, gpu-columns]
    phrases: *table
    check: look for cudaLaunchKernel in the whole table. CUPTI runs, and these rows show no launch.

  - candidates: [records-out-of-range, profiling-permission, cupti-unsupported-device]
    when: [cuda-calls, no-gpu-time]
    phrases: *table
    check: &kineto-log profile again with KINETO_LOG_LEVEL=0, and explain that output. CUPTI runs, but no kernel has a time.

  - candidates: [cuda-activity-not-requested, records-out-of-range, profiling-permission, cupti-unsupported-device]
    when: [cuda-calls]
    unless: [gpu-columns]
    phrases: *table
    check: *kineto-log

  - candidates: &no-kernels [cuda-activity-not-requested, built-without-cupti, no-gpu-work, profiling-permission]
    unless: [gpu-columns]
    phrases: *table
    check: &activities see whether `activities` includes ProfilerActivity.CUDA. If it does, run `torch-buildkit verify`.

  - candidates: *no-kernels
    when: [no-gpu-time]
    phrases: *table
    check: *activities

  - candidates: [legacy-profiler, built-without-cupti]
    unless: [cuda-calls, kernel-rows]
    phrases: *table
    check: run `torch-buildkit verify`. The table has CUDA times, but no kernel among its rows.

  - candidates: [built-without-cupti, kineto-not-built]
    when: [jetson]
    unless: [no-question]
    phrases: *described
    check: run `torch-buildkit verify` on the board. NVIDIA's wheels for JetPack 4 and 5 cannot trace kernels.

  - candidates: [profiler-option-wrong]
    unless: [no-question]
    phrases: [export_stacks * empty, 'stacks file* empty']
    check: see whether the profile has both options.

  - candidates: [graph-not-traced]
    when: [graphs, profiling]
    unless: &no-complaint [no-question, kernel-rows, gpu-columns]
    phrases: &complaint [no GPU, no CUDA, no kernel, not show, "n't show", not see, "n't see", not record, "n't record",
      not captur, "n't captur", only show, shows only, only CPU, only the CPU, missing, empty, GPU Summary, Kernel view]
    check: profile the same work without graphs.

  - {candidates: *no-counters, when: [counters], unless: *no-complaint, phrases: *complaint, check: *empty-profile}

  - candidates: [cpu-only-build, cuda-activity-not-requested, no-gpu-work]
    when: [windows, since-2.7, profiling]
    unless: [no-question, kernel-rows, gpu-columns, wheel-traces]
    phrases: *complaint
    check: run `torch-buildkit verify`. On Windows, the wheels that pip finds by itself have no CUDA.

  - candidates: [viewer-too-old, no-trace-written]
    unless: *no-complaint
    phrases: [No dashboard,  No profile data was found, No data was found]
    check: give `explain` the TensorBoard log folder.

  - candidates: [cuda-activity-not-requested, built-without-cupti, viewer-too-old, no-gpu-work, profiling-permission]
    when: [viewer]
    unless: *no-complaint
    phrases: *complaint
    check: &the-trace give `explain` the trace or the TensorBoard log folder, and run `torch-buildkit verify`.

  - candidates: [cuda-activity-not-requested, built-without-cupti, records-out-of-range, no-gpu-work, profiling-permission]
    when: [profiling]
    unless: *no-complaint
    phrases: *complaint
    check: *the-trace

  - candidates: [stale-cmake-cache]
    unless: [configure-ran]
    phrases: [Finished running cmake]
    check: configure was skipped, so this log says nothing of CUPTI. Explain build/CMakeCache.txt instead.
