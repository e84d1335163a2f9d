# yaml-language-server: $schema=schema.json
format: 1
extends: _jetson
description: "PyTorch {{ torch }} for Jetson AGX Xavier on JetPack 5.1 (CUDA 11.4, Python 3.8)"
torch: 2.1.2
python: python3.8
platform:
  l4t: 35
cuda:
  version: 11.4
  architectures: [7.2]
container:
  base: nvcr.io/nvidia/l4t-jetpack:r35.4.1
