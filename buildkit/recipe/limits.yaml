# What each version of PyTorch and CUDA needs and accepts. limits.py reads it, and every value is text.
# In a table that is keyed by version, a row holds from that version up to the next row.

# The first PyTorch release of which each statement is true.
first_torch:
  with_kineto: 1.8
  # Before it, CMake prefers a static CUPTI from fixed folders, and never says that it found one.
  with_shared_cupti: 1.9
  # Before it, MSVC cannot compile the CUPTI code of Kineto.
  on_windows: 2.6
  # Its configure clones NCCL, and its submodules have paths of about 200 characters.
  cloning_nccl: 2.7
  with_long_paths: 2.7
  # Its torchaudio is compiled by PyTorch's extension builder, as every torchvision is.
  with_audio_extension: 2.9
  # It hands the environment to CMake only after project().
  forwarding_late: 2.12
  # It builds through scikit-build-core, and `setup.py bdist_wheel` fails by design.
  without_setup_py: 2.14

# By PyTorch: the tools that it builds with.
needs:
  1.8: {Python: ">=3.6,<3.10", CUDA: ">=9.2,<11.4", gcc: ">=5,<12"}
  1.10: {Python: ">=3.6,<3.10", CUDA: ">=10.2,<11.5", gcc: ">=5,<12"}
  1.11: {Python: ">=3.7,<3.11", CUDA: ">=10.2,<12", gcc: ">=5,<12"}
  # Up to 2.3, the nvcc of CUDA 12.4 and later cannot parse boxing.h (pytorch/pytorch#122169).
  2.0: {Python: ">=3.8,<3.12", CUDA: ">=11,<12.4", gcc: ">=7"}
  # Its CUTLASS 3 needs CUDA 11.4 (pytorch/pytorch#115672). Its Kineto names a callback of CUPTI 11.8
  # wherever it finds 11.6 or later (pytorch/kineto#809).
  2.1: {Python: ">=3.8,<3.12", CUDA: ">=11.4,<12.4,!=11.6,!=11.7", gcc: ">=7"}
  2.2: {Python: ">=3.8,<3.13", CUDA: ">=11.4,<12.4", gcc: ">=9.4"}
  # Up to 2.8, it uses names that CUDA 13 has removed from cuFFT and CUB.
  2.4: {Python: ">=3.8,<3.13", CUDA: ">=11.4,<13", gcc: ">=9.4"}
  # The CUB of CUDA 11.4 is too old (pytorch/pytorch#143624).
  2.5: {Python: ">=3.9,<3.14", CUDA: ">=11.5,<13", gcc: ">=9.4"}
  2.9: {Python: ">=3.10", CUDA: ">=12", gcc: ">=9.4"}
  2.12: {Python: ">=3.10", CUDA: ">=12.1", gcc: ">=11.3"}
  2.14: {Python: ">=3.10", CUDA: ">=12.6", gcc: ">=11.3"}
  2.15: {Python: ">=3.11", CUDA: ">=12.6", gcc: ">=11.3"}

# By PyTorch. Up to 2.2 it calls cudnnSetRNNDescriptor_v6, which cuDNN 9 has removed.
cudnn:
  1.8: ">=7,<9"
  2.0: ">=8,<9"
  2.3: ">=8.5"
  2.12: ">=9"

# By PyTorch: the names of architectures that its CMake can read.
cmake_architectures:
  1.8: '\d\.\d'
  2.4: '\d\.\da?'
  2.6: '\d+\.\da?'
  2.9: '\d+\.\d[af]?'

# By PyTorch: the architectures that its extension builder gains, or with `-` loses.
extension_architectures:
  1.8: 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6
  2.0: 8.9 9.0
  2.1: 8.7
  2.2: 9.0a
  2.6: 10.0
  2.7: 10.0a 10.1 10.1a 12.0 12.0a
  2.8: 10.3 10.3a 12.1 12.1a
  2.9: -10.1 -10.1a 11.0 11.0a
  2.14: 10.7 10.7a

# By PyTorch, and then for exactly these toolkits: the gcc of its extension builder, where nvcc takes more.
extension_gcc:
  1.8: {}
  1.12: {10.2: "<8", 11.1: "<10", 11.2: "<10", 11.3: "<10", 11.4: "<10"}
  1.13: {10.2: "<8", 11.1: "<10", 11.2: "<=10.2.1", 11.3: "<=10.2.1"}
  2.0: {}
  2.11: {12.8: "<14", 12.9: "<14"}
  2.12: {}

# On Windows, Kineto gives CUPTI its own clock through a call that came with CUDA 11.6 (pytorch/kineto#868).
windows_needs: {CUDA: ">=11.6"}

# By nvcc: the newest major version of each host compiler that it accepts. 11.4.100 is CUDA 11.4 Update 1.
host_compilers:
  10.1: {gcc: 8, clang: 8}
  11.0: {gcc: 9, clang: 9}
  11.1: {gcc: 10, clang: 10}
  11.2: {gcc: 10, clang: 11}
  11.4.100: {gcc: 11, clang: 12}
  11.6: {gcc: 11, clang: 13}
  11.8: {gcc: 11, clang: 14}
  12.0: {gcc: 12, clang: 14}
  12.1: {gcc: 12, clang: 15}
  12.2: {gcc: 12, clang: 16}
  12.4: {gcc: 13, clang: 17}
  12.6: {gcc: 13, clang: 18}
  12.8: {gcc: 14, clang: 19}
  13.0: {gcc: 15, clang: 20}
  13.1: {gcc: 15, clang: 21}
  13.4: {gcc: 16, clang: 21}

# By CUDA: the MSVC toolsets that nvcc accepts. 14.2x is Visual Studio 2019, 14.40 is 2022's version 17.10, and
# 14.50 is 2026.
msvc_toolsets:
  0: ">=14.20,<14.30"
  11.6: ">=14.20,<14.40"
  12.4: ">=14.20,<14.50"
  13.2: ">=14.20,<14.60"

# Toolsets that are used only when there is no other. 14.38 puts AVX-512 instructions into PyTorch's AVX2 code
# (pytorch/pytorch#145702), and no report clears its neighbours.
msvc_last_resort: ">=14.30,<14.40"

# By CUDA: the architectures that it gains, or with `-` loses, as `ptxas --help` lists them.
architectures:
  10.0: 3.0 3.2 3.5 3.7 5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5
  11.0: -3.0 -3.2 8.0
  11.1: 8.6
  11.4: 8.7
  11.8: 8.9 9.0
  12.0: -3.5 -3.7 9.0a
  12.8: 10.0 10.0a 10.1 10.1a 12.0 12.0a
  12.9: 10.0f 10.1f 10.3 10.3a 10.3f 12.0f 12.1 12.1a 12.1f
  13.0: -5.0 -5.2 -5.3 -6.0 -6.1 -6.2 -7.0 -7.2 -10.1 -10.1a -10.1f 8.8 11.0 11.0a 11.0f
  13.4: 10.7 10.7a 10.7f
# CUDA 13 has renamed Thor's.
same_architecture: {10.1: 11.0, 11.0: 10.1}

# What a refusal may suggest: the toolkits of PyTorch's own wheels, and by CUDA's major version, pip's cuDNN.
usual_toolkits: [11.8, 12.1, 12.6, 12.8, 13.0]
pip_cudnn:
  11: [9.1.0.70, 8.7.0.84]
  12: [9.10.2.21, 8.9.2.26]
  13: [9.19.0.56]

# What a base image holds, by a part of its name.
images:
  ubuntu20.04: {Python: 3.8, gcc: 9.4}
  ubuntu22.04: {Python: 3.10, gcc: 11.4}
  ubuntu24.04: {Python: 3.12, gcc: 13.3}
  l4t-base:r32: {gcc: 7.5, cuDNN: 8}
  l4t-jetpack:r35: {gcc: 9.4, cuDNN: 8}
  l4t-jetpack:r36.3: {gcc: 11.4, cuDNN: 8}
  l4t-jetpack:r36.4: {gcc: 11.4, cuDNN: 9}
  -cudnn8-: {cuDNN: 8}
  -cudnn9-: {cuDNN: 9}
  -cudnn-: {cuDNN: 9}

# By release of Linux for Tegra: the recipe for a board, and JetPack's CUDA.
jetpacks:
  32: {recipe: jetson-agx-jp4, cuda: 10.2}
  35: {recipe: jetson-agx, cuda: 11.4}
  36: {recipe: jetson-orin, cuda: 12.2}
  36.4: {recipe: jetson-orin, cuda: 12.6}
  38: {recipe: jetson-thor, cuda: 13.0}
  39: {recipe: jetson-thor, cuda: 13.2}

# CUPTI_API_VERSION in exactly these toolkits. In older ones, the library's name tells the minor version.
cupti_api_versions:
  11.8: [18]
  12.0: [18, 19]
  12.1: [18, 19]
  12.2: [20]
  12.3: [21]
  12.4: [22]
  12.5: [23]
  12.6: [24]
  12.8: [26]
  12.9: [27, 28]
