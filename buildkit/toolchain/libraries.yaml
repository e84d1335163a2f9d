# The libraries that a recipe's switches need, and without which CMake turns those switches off.
#
#   when      the settings that ask for it. "1" stands for any true value
#   files     any one of these shows it to be there, under a toolkit, /usr, or a folder that the recipe names
#   package   the apt package that has it, or else `how` to get it
#   without   the setting that gives it up, if that is not 0 for the first of `when`
#   named_by  variables that start like this say where it is, and are then believed
#   pip       the key under `cuda` that takes it from pip instead
OpenBLAS:
  when: {BLAS: OpenBLAS}
  files: [lib*/libopenblas.*, lib/*-linux-gnu/libopenblas.*, local/lib/libopenblas.*, /opt/OpenBLAS/lib/libopenblas.*]
  package: libopenblas-dev
  named_by: OPENBLAS_
  without: BLAS=Eigen
cuDNN:
  when: {USE_CUDNN: 1}
  files: [include/cudnn.h, include/*-linux-gnu/cudnn.h, targets/*/include/cudnn.h]
  how: Install NVIDIA's cuDNN with its headers, and name its folder with --set env.CUDNN_ROOT=FOLDER
  named_by: CUDNN_
  pip: cudnn
NCCL:
  when: {USE_SYSTEM_NCCL: 1}
  files: [include/nccl.h, targets/*/include/nccl.h]
  package: libnccl-dev
  named_by: NCCL_
  pip: nccl
cuSPARSELt:
  when: {USE_CUSPARSELT: 1}
  files: [include/cusparseLt.h]
  how: Install NVIDIA's cuSPARSELt with its headers
  named_by: CUSPARSELT_
cuDSS:
  when: {USE_CUDSS: 1}
  files: [include/cudss.h]
  how: Install NVIDIA's cuDSS with its headers
  named_by: CUDSS_
MAGMA:
  when: {USE_MAGMA: 1}
  files: [include/magma.h, local/include/magma.h, local/magma/include/magma.h]
  package: libmagma-dev
  named_by: MAGMA_HOME
MPI:
  when: {USE_MPI: 1}
  files: [bin/mpicc, local/bin/mpicc, local/mpi/bin/mpicc, lib64/*/bin/mpicc]
  package: libopenmpi-dev
  named_by: MPI_
NUMA:
  when: {USE_NUMA: 1}
  files: [include/numa.h]
  package: libnuma-dev
  named_by: NUMA_
# Upstream's source holds these as submodules.
CUTLASS for flash attention:
  when: {USE_FLASH_ATTENTION: 1, USE_SYSTEM_LIBS: 1}
  files: [include/cutlass/cutlass.h]
  package: libcutlass-dev
CUTLASS for memory-efficient attention:
  when: {USE_MEM_EFF_ATTENTION: 1, USE_SYSTEM_LIBS: 1}
  files: [include/cutlass/cutlass.h]
  package: libcutlass-dev
ideep:
  when: {USE_MKLDNN: 1, USE_SYSTEM_LIBS: 1}
  files: [include/ideep.hpp, local/include/ideep.hpp]
  how: Add --container, whose image gets oneDNN and ideep from the recipe's `container.commands`
Gloo:
  when: {USE_GLOO: 1, USE_SYSTEM_LIBS: 1}
  files: [src/gloo/CMakeLists.txt, include/gloo/config.h]
  how: Add --container, whose image gets Gloo's source from the recipe's `container.commands`
