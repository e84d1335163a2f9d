# When BLAS is named, PyTorch does not ask it how it returns a complex number, and guesses wrongly for these two:
# a complex torch.dot gives zero. Their CBLAS functions need no guess.
set(buildkit_blas "${CMAKE_SOURCE_DIR}/aten/src/ATen/native/BlasKernel.cpp")
if(BLAS STREQUAL "OpenBLAS" OR (BLAS STREQUAL "Generic" AND EXISTS /etc/debian_version))
  if(MSVC OR CMAKE_VERSION VERSION_LESS 3.19)
    set(BLAS_USE_CBLAS_DOT ON)
  elseif(EXISTS "${buildkit_blas}")
    # That switch changes a header of nearly all units, and only this one reads it. The rest keep their compiled work.
    file(CONFIGURE OUTPUT "${CMAKE_BINARY_DIR}/cblas_dot.h" CONTENT
      "#include <ATen/Config.h>\n#undef AT_BLAS_USE_CBLAS_DOT\n#define AT_BLAS_USE_CBLAS_DOT() 1\n")
    cmake_language(DEFER CALL set_source_files_properties "${buildkit_blas}" DIRECTORY caffe2 PROPERTIES
      SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "-include;${CMAKE_BINARY_DIR}/cblas_dot.h")
  endif()
endif()
