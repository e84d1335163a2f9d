# yaml-language-server: $schema=schema.json
# The images and libraries that go with each PyTorch and CUDA, for the recipes that build upstream's source.
format: 1
extends: _base
vars:
  series: "{{ torch.split('.')[:2] | join('.') }}"
  cuda_major: "{{ cuda.version.split('.')[0] }}"
  falses: [0, off, false, no, n]
  without_nccl: >-
    {{ 1 if env.USE_NCCL | default('') | lower in vars.falses or env.USE_DISTRIBUTED | default('') | lower in vars.falses }}

  cuda_image: >-
    docker.io/nvidia/cuda:{{ vars.images[cuda.version] if cuda.version in vars.images
    else cuda.version ~ '.0-cudnn-devel-ubuntu24.04' }}
  # By CUDA. Each has cuDNN, and plain `cudnn` is version 9.
  images:
    "11.0": 11.0.3-cudnn8-devel-ubuntu20.04
    "11.1": 11.1.1-cudnn8-devel-ubuntu20.04
    "11.2": 11.2.2-cudnn8-devel-ubuntu20.04
    "11.3": 11.3.1-cudnn8-devel-ubuntu20.04
    "11.4": 11.4.3-cudnn8-devel-ubuntu20.04
    "11.5": 11.5.2-cudnn8-devel-ubuntu20.04
    "11.6": 11.6.2-cudnn8-devel-ubuntu20.04
    "11.7": 11.7.1-cudnn8-devel-ubuntu22.04
    "11.8": 11.8.0-cudnn8-devel-ubuntu22.04
    "12.0": 12.0.1-cudnn8-devel-ubuntu22.04
    "12.1": 12.1.1-cudnn8-devel-ubuntu22.04
    "12.2": 12.2.2-cudnn8-devel-ubuntu22.04
    "12.3": 12.3.2-cudnn9-devel-ubuntu22.04
    "12.4": 12.4.1-cudnn-devel-ubuntu22.04
    "12.5": 12.5.1-cudnn-devel-ubuntu22.04
    "12.6": 12.6.3-cudnn-devel-ubuntu24.04
    "12.8": 12.8.1-cudnn-devel-ubuntu24.04
    "12.9": 12.9.1-cudnn-devel-ubuntu24.04
    "13.0": 13.0.3-cudnn-devel-ubuntu24.04
    "13.1": 13.1.1-cudnn-devel-ubuntu24.04
    "13.2": 13.2.1-cudnn-devel-ubuntu24.04
    "13.3": 13.3.1-cudnn-devel-ubuntu24.04
    "13.4": 13.4.1-cudnn-devel-ubuntu24.04

  triton: >-
    {{ vars.tritons[torch] if torch in vars.tritons else vars.tritons[vars.series] if vars.series in vars.tritons }}
  x86: platform_system == "Linux" and platform_machine == "x86_64"
  # What PyTorch's own wheels require, by release or else by series.
  tritons:
    "2.0": "triton==2.0.0; {{ vars.x86 }}"
    "2.1": "triton==2.1.0; {{ vars.x86 }}"
    2.2.0: "triton==2.2.0; {{ vars.x86 }}"
    "2.2": 'triton==2.2.0; {{ vars.x86 }} and python_version < "3.12"'
    2.3.0: 'triton==2.3.0; {{ vars.x86 }} and python_version < "3.12"'
    "2.3": 'triton==2.3.1; {{ vars.x86 }} and python_version < "3.12"'
    "2.4": 'triton==3.0.0; {{ vars.x86 }} and python_version < "3.13"'
    "2.5": 'triton==3.1.0; {{ vars.x86 }} and python_version < "3.13"'
    "2.6": "triton==3.2.0; {{ vars.x86 }}"
    2.7.0: "triton==3.3.0; {{ vars.x86 }}"
    "2.7": "triton==3.3.1; {{ vars.x86 }}"
    "2.8": "triton==3.4.0; {{ vars.x86 }}"
    2.9.0: "triton==3.5.0; {{ vars.x86 }}"
    "2.9": "triton==3.5.1; {{ vars.x86 }}"
    "2.10": "triton==3.6.0; {{ vars.x86 }}"
    "2.11": triton==3.6.0; platform_system == "Linux"
    2.12.0: triton==3.7.0; platform_system == "Linux"
    "2.12": triton==3.7.1; platform_system == "Linux"
    "2.13": triton==3.7.1; platform_system == "Linux" and python_version < "3.15"
    "2.14": triton~=3.8.0; platform_system == "Linux" and python_version < "3.15"
    "2.15": triton~=3.9.0; platform_system == "Linux" and python_version < "3.16"
    "2.16": triton~=3.9.0; platform_system == "Linux" and python_version < "3.16"

  # PyTorch 1.x compiles its own. A pair that the table lacks gets pip's newest.
  nccl: >-
    {% if torch is version('>=2') %}nvidia-nccl-cu{{ vars.cuda_major }}
    {{- '==' ~ vars.nccls[vars.series][vars.cuda_major]
    if vars.series in vars.nccls and vars.cuda_major in vars.nccls[vars.series] }}{% endif %}
  # By series and CUDA: that of PyTorch's own wheels, or the nearest that pip has.
  nccls:
    "2.0": {11: 2.14.3, 12: 2.16.5}
    "2.1": {11: 2.18.3, 12: 2.18.1}
    "2.2": {11: 2.19.3, 12: 2.19.3}
    "2.3": {11: 2.20.5, 12: 2.20.5}
    "2.4": {11: 2.20.5, 12: 2.20.5}
    "2.5": {11: 2.21.5, 12: 2.21.5}
    "2.6": {11: 2.21.5, 12: 2.21.5}
    "2.7": {11: 2.21.5, 12: 2.26.2}
    "2.8": {11: 2.21.5, 12: 2.27.3}
    "2.9": {12: 2.27.5, 13: 2.27.7}
    "2.10": {12: 2.27.5, 13: 2.27.7}
    "2.11": {12: 2.28.9, 13: 2.28.9}
    "2.12": {12: 2.29.7, 13: 2.29.7}
    "2.13": {12: 2.29.7, 13: 2.29.7}
    "2.14": {12: 2.30.7, 13: 2.30.7}
    "2.15": {12: 2.30.7, 13: 2.30.7}
    "2.16": {12: 2.32.3, 13: 2.32.3}

  # Only the static archive of the distribution's MAGMA, since its package would bring a second CUDA. It goes
  # where PyTorch looks if all of it links with this toolkit, and the libmagma.a there names what it needs.
  magma:
    - sh
    - -c
    - |
      work=$(mktemp -d); cd $work; to=/usr/local/magma; cuda=/usr/local/cuda/lib64
      needs="$cuda/libcublas.so $cuda/libcusparse.so $cuda/libcudart.so -lopenblas -lgomp"
      apt-get update && apt-get download libmagma-dev && dpkg-deb --extract libmagma-dev*.deb . &&
        archive=$(find usr -name libmagma.a) &&
        g++ -shared -Wl,-z,defs,--whole-archive "$archive" -Wl,--no-whole-archive $needs &&
        mkdir -p $to/lib $to/include && cp usr/include/magma*.h $to/include && mv "$archive" $to/lib/static.a &&
        echo "INPUT($to/lib/static.a $needs)" > $to/lib/libmagma.a ||
        echo "MAGMA cannot be had for this image."
      rm -rf $work /var/lib/apt/lists
  # Up to Ubuntu 20.04, ccache cannot cache what nvcc compiles. If this fails, `doctor` points out the old one.
  newer_ccache:
    - sh
    - -c
    - |
      work=$(mktemp -d); cd $work
      python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(sys.argv[1], "ccache.tar.xz")' \
          https://github.com/ccache/ccache/releases/download/v3.7.12/ccache-3.7.12.tar.xz &&
        echo "a02f4e8360dc6618bc494ca35b0ae21cea080f804a4898eab1ad3fcd108eb400  ccache.tar.xz" | sha256sum -c &&
        tar -xf ccache.tar.xz --strip-components=1 && ./configure --disable-man && make -j4 ccache &&
        cp ccache /usr/local/bin || echo "The image keeps its old ccache."
      rm -rf $work
