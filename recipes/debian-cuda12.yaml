# yaml-language-server: $schema=schema.json
format: 1
extends: _base
description: PyTorch 2.6.0, CUDA 12.4 and Python 3.13, all from Debian 13's packages (x86-64)
torch: 2.6.0
local_version: debian13.cu124.cupti
source:
  kind: debian
  package: pytorch
  version: 2.6.0+dfsg-7
  sha256: 24783f3515b228ee476e788608ea0beea80409dbc8e861b6b8035c592d79646e
patches: [debian-origin-rpath.patch, clang-beside-gcc.patch]
cuda:
  version: 12.4
  architectures: [7.5, 8.0, 9.0+PTX]
toolchain:
  cc: gcc-13
  cxx: g++-13  # clang++-17 builds sooner.
  programs: [dpkg-source, flatc, protoc]
  limits:
    python: ">=3.9,<3.14"
    cmake: ">=3.18,<4"
env:
  CUDAHOSTCXX: "{{ 'g++-13' if 'clang' in toolchain.cxx else toolchain.cxx }}"
  USE_SYSTEM_LIBS: 1
  USE_PRECOMPILED_HEADERS: 1
  BLAS: Generic
  GENERIC_BLAS_LIBRARIES: blas
  ONNX_NAMESPACE: onnx
  BUILD_FUNCTORCH: 0
  # Debian's cuDNN package downloads from NVIDIA's site, and its source lacks the other submodules.
  USE_CUDNN: 0
  USE_CUDSS: 0
  USE_CUSPARSELT: 0
  USE_DISTRIBUTED: 0
  USE_FBGEMM: 0
  USE_FLASH_ATTENTION: 0
  USE_ITT: 0
  USE_MAGMA: 0
  USE_MEM_EFF_ATTENTION: 0
  USE_MKLDNN: 0
  USE_NCCL: 0
  USE_NNPACK: 0
  USE_NUMA: 0
  USE_PYTORCH_QNNPACK: 0
  USE_XNNPACK: 0
cmake:
  # A wheel holds no links, so Debian's versioned sonames would put each library in it three times.
  HAVE_SOVERSION: OFF
  # PyTorch's search finds the C compiler's libgomp, with which clang's code links and then cannot load.
  OpenMP_libomp_LIBRARY: "{{ '/usr/lib/x86_64-linux-gnu/libomp.so.5' if 'clang' in toolchain.cxx else 'NOTFOUND' }}"
build:
  system_site_packages: true
  prepare:
    # The generated header must come from the same FlatBuffers as the system's headers.
    - [flatc, --cpp, --gen-mutable, --scoped-enums, -o, torch/csrc/jit/serialization,
       torch/csrc/jit/serialization/mobile_bytecode.fbs]
  memory_per_job_gb: 2.5
  disk_gb: 15
container:
  dockerfile: Dockerfile.x86
  debian_suite: trixie
  packages: [
    nvidia-cuda-toolkit, nvidia-cuda-toolkit-gcc, libcupti-dev, g++-13, cmake, ninja-build, ccache,
    patchelf, lld, dpkg-dev, ca-certificates, libblas-dev, liblapack-dev, libcpuinfo-dev,
    libcpp-httplib-dev, libeigen3-dev, libfmt-dev, libfp16-dev, libflatbuffers-dev,
    flatbuffers-compiler-dev, libfxdiv-dev, libonnx-dev, libprotobuf-dev, libprotoc-dev, libpsimd-dev,
    libpthreadpool-dev, libsleef-dev, nlohmann-json3-dev, protobuf-compiler, pybind11-dev, libcutlass-dev,
    libcub-dev, python3-dev, python3-venv, python3-numpy, python3-pybind11, python3-setuptools,
    python3-wheel, python3-yaml, python3-typing-extensions, python3-packaging, clang-17, libomp-17-dev]
