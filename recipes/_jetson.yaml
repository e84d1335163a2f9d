# yaml-language-server: $schema=schema.json
# What the Jetson recipes share.
format: 1
extends: _upstream
local_version: "l4t{{ platform.l4t }}.cu{{ cuda.version | replace('.', '') }}.cupti"
platform:
  machine: aarch64
env:
  BLAS: OpenBLAS
  # Many libraries import torch.distributed even on one GPU. Gloo serves it; NCCL does not run on a Jetson.
  USE_DISTRIBUTED: 1
  USE_GLOO: 1
  USE_NCCL: 0
  # The engine for quantized models on Arm. USE_QNNPACK is Caffe2's copy of it.
  USE_PYTORCH_QNNPACK: 1
  USE_QNNPACK: 0
  # These are for x86 servers or phones.
  USE_MKLDNN: 0
  USE_FBGEMM: 0
  USE_NNPACK: 0
  # Recent versions stop when the compiler cannot build SVE code, which only Thor runs.
  BUILD_IGNORE_SVE_UNAVAILABLE: 1
container:
  dockerfile: Dockerfile.jetson
  packages: [
    build-essential, ca-certificates, ccache, git, libopenblas-dev, patchelf, python3-dev, python3-venv,
    "{{ 'libjpeg-dev libpng-dev' if 'torchvision' in extras | default('') | string }}"]
  commands:
    - ["{{ vars.newer_ccache if cuda.version is version('<12') }}"]
  clean_packages: [ca-certificates, python3-venv]
