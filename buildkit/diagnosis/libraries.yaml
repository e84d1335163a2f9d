# Which library owns a name, a header or a file, and what it means when a build stumbles over one.
# owners.py reads this. All patterns are regular expressions.

# The forms of an error, without its quotes. The groups are the name, and `of` what it is a member of.
forms:
  warning: ['\[-Werror[=,](?:-W)?([\w+-]+)', '\[-Werror\]|error C2220|error #\d+-D']
  wrong-machine:
    - '(\S+): (?:error adding|could not read) symbols: [Ff]ile in wrong format'
    - '(?:skipping incompatible|ignoring file) ([^\s,]+)'
    - '(\S+) (?:is incompatible with|: (?:fatal error LNK1112|warning LNK4272))'
  too-old: ['(?:Could NOT find (\w+): Found unsuitable|requires (?:at least )?(cuDNN|NCCL) \S*\d|(cuDNN|NCCL|CUDNN) v?[\d.]+ or \w+ (?:is )?req)']
  missing:
    - '([\w./+-]+\.(?:h|hpp|cuh|inl)): No such file|error: (\S+) file not found'
    - '(?i:cannot open (?:include file:|source file|input file|file)) +(\S+?\.(?:h|hpp|cuh|lib))\b'
    - '(?:cannot find|unable to find library|library not found for) (-l[\w:.+-]+|/\S+\.(?:so|a)\b)'
    - '(\S+\.(?:so|a|lib)[.\d]*), needed by'
    - 'Could NOT find (\w+)|file provided by (\w+)|set to NOTFOUND.*? files: (\w+)|(?:uses|built with) (cuDNN) but'
  unlinked: ['(?:undefined reference to|error: undefined symbol:|unresolved external symbol)(?: __declspec.dllimport.)? (.{1,200}?)(?: referenced| ?[(/]|$)']
  undeclared:
    - '([\w:]+) (?:was not declared|has not been declared|undeclared \()|identifier (\w+) is undefined'
    - '([\w:]+)(?: in namespace (?P<of>\S+))? does not name a'
    - '(?:undeclared identifier|unknown type name|declaration of function) (\w+)|C\d+: (\w+) ?: (?:undeclared )?identifier'
    - '([\w:]+)(?:<[^>]*>)?(?: \{aka [^}]*\})? has no member (?:named )?(\w+)'
    - '(\w+) ?:? is not a member of (?P<of>[\w:]+)'
    - 'no (?:member|type|template) named (\w+) in (?:struct |namespace )?(?P<of>[\w:]+)'
    - 'incomplete type (?:struct |const )*([\w:]+)|no matching function for call to ([\w:]+)'
    - 'too (?:few|many) arguments to function [^(]*?([\w:]+)\(|overloaded function ([\w:]+)'

# A path in PyTorch's own source, as against an extension's.
own_source: 'aten[/\\]src[/\\]|third_party[/\\]|caffe2[/\\]|(?<!include)[/\\](?:torch[/\\]csrc|c10)[/\\]'
# Of a bundled library: the files that the build makes, and that no checkout has.
built_first: '^-l|\.(?:so|a|lib)\b|\.pb\.h|config\.h|sleef\.h'

causes:
  too-old: library-too-old
  too-new: library-too-new
  missing: development-files-missing
  wrong-machine: library-for-another-machine
  stale: stale-cmake-cache
usually: [too-old, too-new]
bundled: |
  PyTorch brings its own {library} in third_party, and needs that very version. Another copy, often conda's or one in
  /usr/local, may come first on the search path, or third_party may be left over from another commit.

# The first library that `owns` a name has it; `-l` and `lib` are taken off first.
# Any other error inside its `folders` makes it a candidate.
#   removed, added   by version, the names that went or came with it
#   usually          what another of its names means; a single entry is certain
#   unlinked         the same, for a name that only the linker misses
#   wants            the versions that PyTorch goes with
#   show, package, switch   the command that shows its version, its Debian package, and how to build without it
libraries:
  CUPTI:
    owns: '(?i)\b(?:cupti|nvperf)|\bNVP[AW]_'
    usually: [too-old]
    causes: {too-old: cupti-headers-too-old, missing: cupti-not-found-at-configure}
  cuDNN:
    owns: '(?i)(?<![:/])\bcudnn(?!_frontend|::)|/cudnn[\w.]*$'
    folders: cudnn.frontend/
    removed:
      8: 'cudnnGetConvolution\w+Algorithm\b|_PREFER_FASTEST|_SPECIFY_WORKSPACE_LIMIT|_NO_WORKSPACE|Preference_t|cudnnSetRNNDescriptor(?:_v5)?\b'
      9: 'RNNDescriptor_v6|RNN(?:Forward(?:Inference|Training)|Backward(?:Data|Weights)(?:Ex)?\b|ProjectionLayers|MatrixMathType|WorkspaceSize|TrainingReserveSize|ParamsSize|LinLayer)|PersistentRNNPlan'
    added: {7: 'GroupCount|MathType|_v7\b', 8: '(?i)cudnn_?backend|_v8\b'}
    unlinked: &older [too-old, missing]
    wants: PyTorch 1.5 and older go with cuDNN 7, and 1.6 to 2.2 with cuDNN 8. From 2.3 it takes 8.5 or 9, and from 2.12 only 9.
    show: grep -rh -A2 "define CUDNN_MAJOR" /usr/include /usr/local/cuda/include
  NCCL:
    owns: '(?<!:)\bnccl|\bNCCL'
    usually: [too-old]
    unlinked: *older
    wants: PyTorch builds the NCCL that it needs, unless USE_SYSTEM_NCCL is set or an older copy comes first on the search path.
    package: libnccl-dev
    switch: USE_NCCL=0
  NVML:
    owns: '(?i)(?<!:)\bnvml|nvidia-ml'
    usually: [too-old]
    wants: Its header comes with the CUDA toolkit (cuda-nvml-dev), and its library with the driver. JetPack 4 and 5 have neither.
  NVTX: {owns: '(?i)nvToolsExt|^nvtx[A-Z]', causes: {missing: nvtoolsext-missing}}
  cuSPARSELt: {owns: '(?i)cusparse_?Lt', wants: It is not part of the CUDA toolkit., switch: USE_CUSPARSELT=0}
  cuFile: {owns: '(?i)\bcu_?file', wants: It comes with CUDA 11.4 and later., switch: USE_CUFILE=0}
  PyTorch:
    owns: '\b(?:at|c10|torch|caffe2)::(?!.*\bcub::)|\b(?:THC?|AT|C10|TORCH)(?:_[A-Z]|[A-Z][a-z])|^(?:ATen|THC?|c10|torch)/|(?:^|/)(?:torch|c10)\w*(?:\.(?:so|lib)|$)|^Torch$'
    folders: torch/include/(?!pybind11)
    removed: {1.5: '\bAT_CHECK\b', 1.11: '^THC?/|\bTHC?[A-Z][a-z]'}
    usually: &newer [too-new, too-old]
    unlinked: [other-abi]
    causes: {missing: torch-headers-missing, other-abi: extension-mismatch}
    wants: An extension is written for the PyTorch of its own time; its README usually names the versions.
    show: python -m pip show torch
  # Only Thrust's own headers use this name, so they and CUB's do not fit together.
  CUB: {owns: 'thrust::cub::', usually: [mixed, too-new], causes: &cuda {too-old: cuda-too-old, too-new: cuda-too-new, missing: cuda-files-missing, mixed: cuda-toolkits-mixed}}
  Thrust: {owns: '\bthrust::', usually: *newer, causes: *cuda, wants: 'Each release includes fewer of its own headers, so an added #include may be enough.'}
  CUDA:
    owns: '\b_*(?:cu(?:da|blas|sparse|solver|fft|rand|b\b|[A-Z])|nvrtc|nvJitLink|npp|thrust)|\bCU(?:DA|BLAS|SPARSE|SOLVER|FFT|RAND)?[_a-z]|\b__(?:nv_|h[a-z2]+\b)|\btex(?:ture|[123]D)|^(?:crt|nv)/|cub::'
    folders: '/(?:cub|thrust|cccl|cuda/std|crt)/|/cuda_\w+\.h'
    removed:
      11: 'cusparse[SDCZ](?:csrmm2?|csrmv|csr2csc|csrgemm)\b'
      12: 'cudaBindTexture|cudaUnbindTexture|\btexture(?:Reference)?\b|cusparse\w(?:csrsv2|csrsm2|csrgemm2)|csr(?:sv|sm|gemm)2Info|CUSPARSE_(?:MM|MV|COOM[MV]|CSRM[MV])_ALG'
      13: 'cudaDeviceProp.*(?:[cC]lockRate|computeMode|deviceOverlap|kernelExecTimeout)|CUFFT_(?:INCOMPLETE_PARAMETER_LIST|PARSE_ERROR|LICENSE_ERROR)|cub::(?:(?:Transform|Counting|Constant)InputIterator|Sum|Max|Min|Equality)$'
    added: {11: '__nv_bfloat16|cuda_bf16|CUDA_R_16BF|CUBLAS_COMPUTE_|TF32', 11.2: '(?:Malloc|Free)Async|cudaMemPool', 11.8: '(?i)fp8|8F_E[45]M|LaunchKernelEx', 12: CUtensorMap}
    unlinked: *older
    causes: *cuda
    show: nvcc --version
  FFmpeg:
    owns: '\b(?:lib)?(?:av(?:codec|format|util|filter|io|subtitle)?|sw[sr])(?:_|\b)|\bAV(?:_|[A-Z][a-z])|\b(?:lib)?sw(?:scale|resample)|^FF_'
    removed:
      5: 'register_all|av_lockmgr|AVStream\b.*\bcodec\b|avcodec_(?:de|en)code_(?:video|audio)|av_free_packet|avpicture_'
      6: 'AV_CODEC_CAP_(?:INTRA_ONLY|LOSSLESS|TRUNCATED|AUTO_THREADS)|thread_safe_callbacks'
      7: '\bchannels?(?:_layout)?$|av_get_\w*channel_layout|swr_alloc_set_opts\b|pkt_duration'
      8: '\bkey_frame$|avcodec_close|FF_PROFILE_'
    added: {3.1: 'codecpar|avcodec_(?:send|receive|parameters)_', 5.1: 'ch_layout|AVChannelLayout|set_opts2'}
    usually: *newer
    wants: FFmpeg 4 suits every torchvision and torchaudio that uses it. Only their video and stream readers need it.
    show: pkg-config --modversion libavcodec
    switch: TORCHVISION_USE_FFMPEG=0 TORCHVISION_USE_VIDEO_CODEC=0 USE_FFMPEG=0
  NumPy:
    owns: '\b_?PyArray|\bNPY_|^numpy/'
    removed: {2: 'PyArray_Descr'}
    usually: *newer
    causes: {too-new: numpy2-incompatible}
  Python:
    owns: '\b_?Py(?!Torch)[A-Z_]|Python\.h|pyconfig\.h|python\d|\b_(?:frame|ts)\b|^Python'
    folders: 'include/python\d[\d.]*m?/(?!pybind11)'
    usually: [other]
    causes: {other: unsupported-python}
    package: python3-dev
  the C++ library:
    owns: '^std::|^u?int\d+_t$|^(?:filesystem|optional|variant|string_view)$'
    wants: 'PyTorch 2.1 and later need -std=c++17. A newer gcc may need an #include that an older one did without.'
    unlinked: [too-old]
    causes: {too-old: host-compiler-too-old, too-new: host-compiler-too-new}
  pybind11: {owns: 'pybind11|^py::', folders: pybind11/, package: pybind11-dev, bundled: }
  protobuf: {owns: '(?i)protobuf', folders: 'google/protobuf/|\.pb\.(?:h|cc)', package: libprotobuf-dev, bundled: }
  ONNX: {owns: '(?i)\bonnx', bundled: }
  fmt: {owns: '\bfmt\b', folders: /fmt/, package: libfmt-dev, bundled: }
  Eigen: {owns: '\bEigen', package: libeigen3-dev, bundled: }
  CUTLASS: {owns: '\bcut(?:lass|e)\b', bundled: }
  oneDNN: {owns: '(?i)\b(?:dnnl|mkl_?dnn|ideep)', switch: USE_MKLDNN=0, bundled: }
  XNNPACK: {owns: '(?i)\bxnn', switch: USE_XNNPACK=0, bundled: }
  FBGEMM: {owns: '\b(?:fbgemm|asmjit)', switch: USE_FBGEMM=0, bundled: }
  Gloo: {owns: '\bgloo\b', switch: USE_GLOO=0, bundled: }
  Kineto: {owns: kineto, bundled: }
  cpuinfo: {owns: '\bcpuinfo', bundled: }
  SLEEF: {owns: '(?i)\bsleef', bundled: }
  MAGMA: {owns: '(?i)\bmagma', wants: It must be built for the same CUDA., switch: USE_MAGMA=0}
  MKL: {owns: '(?i)\bmkl|\bDfti|\biJIT_', switch: BLAS=OpenBLAS USE_MKL=0}
  OpenBLAS: {owns: '(?i)openblas|cblas|lapack|^[sdcz][a-z\d]{3,5}_$|^[sdcz]ge[a-z]{2,3}$', package: libopenblas-dev}
  MPI: {owns: '(?i)\bo?mpi(?![a-z])', package: libopenmpi-dev, switch: USE_MPI=0}
  OpenMP: {owns: '(?i)\b[gi]?omp5?(?![a-z])|__kmpc|^OpenMP', package: libomp-dev, switch: USE_OPENMP=0}
  libnuma: {owns: '\bnuma', package: libnuma-dev, switch: USE_NUMA=0}
  libjpeg: {owns: '\bjpeg', package: libjpeg-dev}
  libpng: {owns: '\bpng', package: libpng-dev}
  zlib: {owns: '(?i)zlib|^z$', package: zlib1g-dev}
  OpenCV: {owns: '(?i:opencv)|^cv::|^CV_', usually: *newer, package: libopencv-dev, switch: USE_OPENCV=0}
