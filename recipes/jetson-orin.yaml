# yaml-language-server: $schema=schema.json
format: 1
extends: _jetson
description: "PyTorch {{ torch }} for Jetson Orin on JetPack 6 (CUDA {{ cuda.version }}, Python 3.10)"
torch: 2.6.0
python: python3.10
platform:
  l4t: 36
cuda:
  version: 12.6  # JetPack 6.0 has 12.2.
  architectures: [8.7]
container:
  base: "nvcr.io/nvidia/l4t-jetpack:{{ 'r36.3.0' if cuda.version == '12.2' else 'r36.4.0' }}"
