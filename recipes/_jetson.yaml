# yaml-language-server: $schema=schema.json
# What the Jetson recipes share.
format: 1
extends: _upstream
local_version: "l4t{{ platform.l4t }}.cu{{ cuda.version | replace('.', '') }}.cupti"
platform:
  machine: aarch64
env:
  BLAS: OpenBLAS
  # One GPU needs no NCCL. The others are for x86 servers or phones.
  USE_NCCL: 0
  USE_DISTRIBUTED: 0
  USE_MKLDNN: 0
  USE_FBGEMM: 0
  USE_NNPACK: 0
  USE_QNNPACK: 0
  USE_PYTORCH_QNNPACK: 0
  # Flash attention runs on compute capability 8.0 and up, and is the peak of the build's memory.
  USE_FLASH_ATTENTION: "{{ 1 if '8.7' in cuda.architectures | string else 0 }}"
container:
  dockerfile: Dockerfile.jetson
  packages: [build-essential, ca-certificates, ccache, git, libopenblas-dev, patchelf, python3-dev, python3-venv]
