# yaml-language-server: $schema=schema.json
format: 1
extends: _upstream
description: "PyTorch {{ torch }} for Windows x86-64 with CUDA 11.8 and Visual Studio"
torch: 2.6.0
python: python
platform:
  os: windows
cuda:
  version: 11.8
  architectures: [7.0, 7.5, 8.0, 8.6+PTX]
toolchain:
  cc: cl
  cxx: cl
env:
  CMAKE_GENERATOR: Ninja
  # On Windows it needs a libuv that pip does not have.
  USE_DISTRIBUTED: 0
build:
  disk_gb: 60
