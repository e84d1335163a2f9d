# yaml-language-server: $schema=schema.json
# Debian 12's CUDA 11.8 and gcc 11 in place of NVIDIA's image, and Debian's source in place of GitHub's.
# List it last in `extends`, after the recipe whose ingredients it replaces.
format: 1
extends: _debian
local_version: debian12.cu118.cupti
python: python3.11
patches+: [debian-distributed-core.patch, debian-gloo.patch, debian-architectures-apart.patch]
cuda:
  version: 11.8
toolchain:
  cc: gcc-11
  cxx: g++-11
env:
  CUDAHOSTCXX: g++-11
  USE_DISTRIBUTED: 1
  USE_GLOO: "{{ env.USE_DISTRIBUTED }}"
  USE_MPI: 0
  USE_TENSORPIPE: 0
build:
  prepare+:
    - [sh, -c, "test ! -d /usr/src/gloo || cp -R /usr/src/gloo third_party/"]
vars:
  # Begins a script: `get PATH SHA256` saves a file of the Debian mirror as ./file, in a folder that is removed.
  download: |
    work=/tmp/get; mkdir $work; cd $work; trap 'rm -rf $work' EXIT
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | head -n 1)
    get() { rm -f file; /usr/lib/apt/apt-helper download-file "${mirror}pool/main/$1" file "SHA256:$2"; }
container:
  base: null
  clean_base: null
  debian_suite: bookworm
  packages: [
    nvidia-cuda-toolkit, libcupti-dev, g++-11, ccache, patchelf, dpkg-dev, ca-certificates, python3-dev,
    python3-venv, libopenblas-dev, libeigen3-dev, libfmt-dev, libfp16-dev, libflatbuffers-dev,
    flatbuffers-compiler-dev, libfxdiv-dev, libonnx-dev, libprotobuf-dev, libprotoc-dev, libpsimd-dev,
    nlohmann-json3-dev, protobuf-compiler, libcub-dev, libjpeg-dev, libpng-dev, libwebp-dev,
    libuv1-dev, xz-utils,
    # Debian 12's own are too old for PyTorch 2.6. These need no newer glibc.
    libcpuinfo0/trixie, libcpuinfo-dev/trixie, libsleef3/trixie, libsleef-dev/trixie, libpthreadpool0/trixie,
    libpthreadpool-dev/trixie, pybind11-dev/trixie, libcutlass-dev/trixie]
  commands:
    # Gloo has CUDA units, so it is compiled with PyTorch, for the same GPUs. This is the commit that 2.6.0 pins.
    - - sh
      - -ec
      - |
        {{ vars.download }}
        get g/gloo/gloo_0.0~git20231202.5354032.orig.tar.xz \
          66d6fadb7b07cfcff08f74ae2acfab504e780d6b7536ee74d2011718cda25030
        mkdir /usr/src/gloo; tar -xf file -C /usr/src/gloo --no-same-owner
  clean_packages: [ca-certificates, python3-venv]
