# yaml-language-server: $schema=schema.json
# What the recipes for Linux x86-64 share. The image follows `cuda.version`.
format: 1
extends: _upstream
description: "PyTorch {{ torch }} for Linux x86-64 with CUDA {{ cuda.version }}, from upstream's source"
cuda:
  nccl: ["{{ vars.nccl if not vars.without_nccl }}"]
env:
  BLAS: OpenBLAS
cmake:
  # Unless this names a folder, NNPACK downloads the package six, which the build's Python has.
  PYTHON_SIX_SOURCE_DIR: "{{ '{venv}' if env.USE_NNPACK | default('') | lower not in vars.falses }}"
container:
  dockerfile: Dockerfile.x86
  base: "{{ vars.cuda_image }}"
  packages: [
    build-essential, ca-certificates, ccache, git, libopenblas-dev, patchelf, python3-dev, python3-venv,
    "{{ 'libjpeg-dev libpng-dev' if 'torchvision' in extras | default('') | string }}"]
  commands:
    - ["{{ vars.newer_ccache if cuda.version is version('<11.7') }}"]
    # Ubuntu 22.04's is for CUDA 11, and 24.04's for CUDA 12.
    - ["{{ vars.magma if cuda.version is version('>=11.7,<12') or cuda.version is version('>=12.6,<13') }}"]
  # The same release as the base, so that it has the same Python.
  clean_base: >-
    {{ 'docker.io/library/ubuntu:' ~ container.base[-5:]
    if (container.base | default(''))[-11:-5] == 'ubuntu' }}
  clean_packages: [ca-certificates, python3-venv]
