# yaml-language-server: $schema=schema.json
format: 1
extends: _jetson
description: "PyTorch {{ torch }} for Jetson Xavier, TX2 or Nano on JetPack 4.6 (CUDA 10.2, Python 3.6)"
torch: 1.10.2
python: python3.6
platform:
  l4t: 32
cuda:
  version: 10.2
  architectures: [7.2]
  default_architectures: [7.2]
container:
  base: nvcr.io/nvidia/l4t-base:r32.7.1
  # JetPack 4's images hold no CUDA; they borrow the board's.
  host_paths:
    - /usr/local/cuda-10.2
    - /usr/include/cudnn*.h
    - /usr/include/cublas*.h
    - /usr/lib/aarch64-linux-gnu/libcudnn*.so*
    - /usr/lib/aarch64-linux-gnu/libcublas*.so*
