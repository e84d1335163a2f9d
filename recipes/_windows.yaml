# yaml-language-server: $schema=schema.json
# What the Windows recipes share.
format: 1
extends: _upstream
description: "PyTorch {{ torch }} for Windows x86-64 with CUDA {{ cuda.version }} and Visual Studio"
python: python
platform:
  os: windows
toolchain:
  cc: cl
  cxx: cl
env:
  CMAKE_GENERATOR: Ninja
  # On Windows it needs a libuv that pip does not have.
  USE_DISTRIBUTED: 0
  USE_NCCL: 0
  # Without MKL there is no LAPACK, and most of torch.linalg fails on the CPU. pip puts it under Library.
  BLAS: MKL
  CMAKE_PREFIX_PATH: "{venv}/Library"
  # MKL is linked in, but its threads come from a DLL, which torch finds where pip puts it.
  PYTORCH_EXTRA_INSTALL_REQUIREMENTS: "{{ 'intel-openmp>=2024.2' if env.BLAS == 'MKL' }}"
build:
  requirements+: [mkl-static==2024.2.*, mkl-include==2024.2.*, intel-openmp==2024.2.*]
  disk_gb: 60
