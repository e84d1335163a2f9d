# yaml-language-server: $schema=schema.json
format: 1
extends: [linux-x86-cuda11, _debian12]
description: Portable PyTorch 2.6.0, torchvision and torchaudio with CUDA 11.8, from package mirrors (x86-64)
cuda:
  architectures: native
  cudnn: [nvidia-cudnn-cu11==9.1.0.70, nvidia-cudnn-frontend==1.9.0]
  nccl: [nvidia-nccl-cu11==2.21.5]
toolchain:
  # It needs about half of gcc's time. From 18 on, clang names some templates differently from nvcc's gcc.
  cxx: clang++-16
env:
  USE_FLASH_ATTENTION: "{{ vars.flash_attention }}"
  USE_MAGMA: 1
  USE_MEM_EFF_ATTENTION: 1
  USE_MKLDNN: 1
  USE_NCCL: "{{ env.USE_DISTRIBUTED }}"
  USE_PYTORCH_QNNPACK: 1
  PYTORCH_EXTRA_INSTALL_REQUIREMENTS: triton==3.2.0
  # nvcc's parts get their memory from mmap, where only this allocator asks for huge pages.
  LD_PRELOAD: libjemalloc.so.2
  MALLOC_CONF: thp:always,metadata_thp:always
cmake:
  # From the static archive, the wheel takes only the routines that PyTorch calls.
  MAGMA_LIBRARIES: /usr/lib/libmagma.a;cublas;cusparse;cudart;openblas;/usr/lib/x86_64-linux-gnu/libomp.so.5
  # Gloo uses the NCCL that PyTorch has found.
  NCCL_EXTERNAL: ON
wheel:
  portable: true
extras: [torchvision, torchaudio]
build:
  disk_gb: 40
container:
  packages+: [clang-16, libomp-16-dev, libjemalloc2, libmagma-dev, cmake, ninja-build]
  commands+:
    # One OpenMP runtime: what gcc compiles, such as torchaudio, links LLVM's, which also has gcc's entry points.
    - [sh, -ec, "ln -sf /usr/lib/x86_64-linux-gnu/libomp.so.5 $(g++-11 -print-file-name=libgomp.so)"]
    # oneDNN and ideep, the headers through which PyTorch calls it. Debian 13's binary needs a newer glibc.
    - - sh
      - -ec
      - |
        {{ vars.download }}
        get i/ideep/ideep_0.0~git20250115.9873ffc.orig.tar.xz \
          de75239f0a6fe5216d4a3d7454f1804df2d1147bd5e50e971cdeb7f48905a686
        tar -xf file --no-same-owner; cp -R include/* /usr/include
        get o/onednn/onednn_3.7.2+ds.orig.tar.xz 0cc51ca26c1af6a2bb1e71e378e7046f3ceb3e71791ee9d4e246d50f904a6ea6
        tar -xf file --no-same-owner
        # These files only write out machine code, once. Optimised, each takes clang minutes, and else seconds.
        sed -i 's/OPT_LEVEL "-O1"/OPT_LEVEL "-O0"/; s/_kern_autogen/_autogen/' oneDNN-3.7.2/src/cpu/x64/CMakeLists.txt
        export CC=clang-16 CXX=clang++-16 LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=thp:always,metadata_thp:always
        cmake -G Ninja -S oneDNN-3.7.2 -B build -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
          -DDNNL_LIBRARY_TYPE=STATIC -DDNNL_EXPERIMENTAL_UKERNEL=ON -DDNNL_ARCH_OPT_FLAGS= \
          -DDNNL_BUILD_TESTS=OFF -DDNNL_BUILD_EXAMPLES=OFF
        jobs=$(awk -v n=$(nproc) '/MemAvailable/ { m = int($2 / 1e6) + 1; print m < n ? m : n }' /proc/meminfo)
        ninja -C build -j $jobs install
