# What each version of PyTorch and CUDA needs and accepts. limits.py reads it, and every value is text.
# In a table that is keyed by version, a row holds from that version up to the next row.

# The first PyTorch release of which each statement is true.
first_torch:
  with_kineto: 1.8
  # Before it, CMake prefers a static CUPTI from fixed folders, and never says that it found one.
  with_shared_cupti: 1.9
  # Before it, Kineto hides its symbols, so no companion library can stand in for them.
  to_retrofit: 1.13
  # Before it, MSVC cannot compile the CUPTI code of Kineto.
  on_windows: 2.6
  # It builds through scikit-build-core, and `setup.py bdist_wheel` fails by design.
  without_setup_py: 2.14

# By PyTorch: the tools that it builds with.
needs:
  1.8: {Python: ">=3.6,<3.10", CUDA: ">=9.2,<11.4", gcc: ">=5,<12"}
  1.10: {Python: ">=3.6,<3.10", CUDA: ">=10.2,<11.5", gcc: ">=5,<12"}
  1.11: {Python: ">=3.7,<3.11", CUDA: ">=10.2,<12", gcc: ">=5,<12"}
  # Up to 2.3, the nvcc of CUDA 12.4 and later cannot parse boxing.h (pytorch/pytorch#122169).
  2.0: {Python: ">=3.8,<3.12", CUDA: ">=11,<12.4", gcc: ">=7"}
  # Its Kineto names a callback of CUPTI 11.8 wherever it finds 11.6 or later (pytorch/kineto#809).
  2.1: {Python: ">=3.8,<3.12", CUDA: ">=11,<12.4,!=11.6,!=11.7", gcc: ">=7"}
  2.2: {Python: ">=3.8,<3.13", CUDA: ">=11,<12.4", gcc: ">=9.4"}
  2.4: {Python: ">=3.8,<3.13", CUDA: ">=11", gcc: ">=9.4"}
  # The CUB of CUDA 11.4 is too old (pytorch/pytorch#143624).
  2.5: {Python: ">=3.9,<3.14", CUDA: ">=11.5", gcc: ">=9.4"}
  2.9: {Python: ">=3.10", CUDA: ">=12", gcc: ">=9.4"}
  2.12: {Python: ">=3.10", CUDA: ">=12.1", gcc: ">=9.4"}
  2.14: {Python: ">=3.10", CUDA: ">=12.6", gcc: ">=9.4"}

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

# By CUDA: the MSVC toolsets that nvcc accepts. 14.2x is Visual Studio 2019, and 14.40 is 2022's version 17.10.
msvc_toolsets:
  0: ">=14.20,<14.30"
  11.6: ">=14.20,<14.40"
  12.4: ">=14.20"

# Toolsets that are used only when there is no other. 14.38 puts AVX-512 instructions into PyTorch's AVX2 code
# (pytorch/pytorch#145702), and no report clears its neighbours.
msvc_last_resort: ">=14.30,<14.40"

# By CUDA: the oldest and the newest compute capability that it compiles for.
capabilities:
  10.0: [3.0, 7.5]
  11.0: [3.5, 8.0]
  11.1: [3.5, 8.6]
  11.4: [3.5, 8.7]
  11.8: [3.5, 9.0]
  12.0: [5.0, 9.0]
  12.8: [5.0, 12.0]
  12.9: [5.0, 12.1]
  13.0: [7.5, 12.1]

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
