# yaml-language-server: $schema=schema.json
format: 1
extends: _jetson
description: "PyTorch {{ torch }} for Jetson Thor or Orin on JetPack 7 (CUDA {{ cuda.version }}, Python 3.12)"
torch: 2.11.0
python: python3.12
platform:
  l4t: "{{ 38 if cuda.version is version('<13.2') else 39 }}"
cuda:
  version: 13.0  # JetPack 7.2 has 13.2.
  architectures: [11.0]
  default_architectures: [11.0]
container:
  # JetPack 7 uses the toolkit for Arm servers.
  base: "{{ vars.cuda_image }}"
  # x86-64 builds of the image's own gcc and nvcc, for `--container` on an x86-64 machine.
  native:
    base: docker.io/library/ubuntu:24.04
    packages: [ca-certificates, ccache, g++-13-aarch64-linux-gnu, ninja-build, python3]
    unpack: "cuda-nvcc-{{ cuda.version | replace('.', '-') }} libnvvm-{{ cuda.version | replace('.', '-') }}"
    apt_sources: ["deb https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64 /"]
    apt_keys: [https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/x86_64/3bf863cc.pub]
