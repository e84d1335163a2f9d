add_library(blas OBJECT ../aten/src/ATen/native/BlasKernel.cpp)
target_include_directories(blas PRIVATE ../aten/src)
