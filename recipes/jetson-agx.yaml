# yaml-language-server: $schema=schema.json
format: 1
extends: _jetson
description: "PyTorch {{ torch }} for Jetson Xavier on JetPack 5.1 (CUDA 11.4, Python 3.8)"
torch: 2.1.2
python: python3.8
platform:
  l4t: 35
cuda:
  version: 11.4
  architectures: [7.2]
  default_architectures: [7.2]
container:
  base: nvcr.io/nvidia/l4t-jetpack:r35.4.1
  # x86-64 builds of JetPack's own gcc and nvcc, for `--container` on an x86-64 machine. This Ubuntu's
  # ccache is left out, as it would take the place of the image's newer one.
  native:
    base: docker.io/library/ubuntu:20.04
    packages: [ca-certificates, g++-9-aarch64-linux-gnu, ninja-build, python3]
    unpack: [cuda-nvcc-11-4]
    apt_sources:
      - deb https://repo.download.nvidia.com/jetson/x86_64/focal r35.4 main
    apt_keys: [https://repo.download.nvidia.com/jetson/jetson-ota-public.asc]
