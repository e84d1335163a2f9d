# yaml-language-server: $schema=schema.json
# PyTorch 2.6.0 from Debian 13's source package. It holds Kineto and no other submodule, so the rest of
# PyTorch's dependencies come from Debian's binary packages.
format: 1
extends: _base
torch: 2.6.0
source:
  kind: debian
  package: pytorch
  version: 2.6.0+dfsg-7
  sha256: 24783f3515b228ee476e788608ea0beea80409dbc8e861b6b8035c592d79646e
patches: [debian-origin-rpath.patch, clang-beside-gcc.patch, debian-extensions.patch]
toolchain:
  programs: [dpkg-source, flatc, protoc]
  limits:
    python: ">=3.9,<3.14"
    cmake: ">=3.18,<4"
env:
  USE_SYSTEM_LIBS: 1
  USE_PRECOMPILED_HEADERS: 1
  ONNX_NAMESPACE: onnx
  USE_CUDSS: 0
  USE_CUSPARSELT: 0
  USE_FBGEMM: 0
  USE_FLASH_ATTENTION: 0
  USE_ITT: 0
  USE_MAGMA: 0
  USE_MEM_EFF_ATTENTION: 0
  USE_MKLDNN: 0
  USE_NCCL: 0
  USE_NNPACK: 0
  USE_NUMA: 0
  USE_XNNPACK: 0
cmake:
  # A wheel holds no links, so Debian's versioned sonames would put each library in it three times.
  HAVE_SOVERSION: OFF
  # PyTorch's search finds the C compiler's libgomp, with which clang's code links and then cannot load.
  OpenMP_libomp_LIBRARY: >-
    {{ '/usr/lib/' ~ platform.machine ~ '-linux-gnu/libomp.so.5' if 'clang' in toolchain.cxx else 'NOTFOUND' }}
build:
  prepare:
    # The generated header must come from the same FlatBuffers as the system's headers.
    - [flatc, --cpp, --gen-mutable, --scoped-enums, -o, torch/csrc/jit/serialization,
       torch/csrc/jit/serialization/mobile_bytecode.fbs]
  memory_per_job_gb: 2.5
  disk_gb: 15
projects:
  torchvision:
    version: 0.21.0
    source:
      kind: debian
      package: pytorch-vision
      file: pytorch-vision_0.21.0.orig.tar.gz
      sha256: 0a4a967bbb7f9810f792cd0289a07fb98c8fb5d1303fae8b63e3a6b05d720058
    requirements: [numpy, pillow, "setuptools<74", "wheel<0.46"]
  torchaudio:
    version: 2.6.0
    source:
      kind: debian
      package: pytorch-audio
      file: pytorch-audio_2.6.0.orig.tar.gz
      sha256: 3335d8fcf58c26acf3c628d751103b59226e01c91847ce56efb2a4e7ae8351ef
    requirements: [numpy, "setuptools<74", "wheel<0.46"]
    # Its build would download both.
    env: {BUILD_SOX: 0, USE_FFMPEG: 0}
