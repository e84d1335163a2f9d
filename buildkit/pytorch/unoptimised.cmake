# PyTorch appends -O2 and -O3 to whatever flags it is given, so -O0 goes into the compile rule, after them.
# The AVX copies of the CPU kernels are left out by failing the checks for them.
foreach(language C CXX)
  string(APPEND CMAKE_${language}_COMPILE_OBJECT " -O0")
  foreach(check AVX2_1 AVX2_2 AVX2_3 AVX512_1 AVX512_2 AVX512_3)
    set(${language}_HAS_${check} "" CACHE INTERNAL "")
  endforeach()
endforeach()
# At -O0, gcc 12 believes that a function can go on after TORCH_CHECK(false), and PyTorch makes that an error.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  string(APPEND CMAKE_CXX_COMPILE_OBJECT " -Wno-return-type")
endif()
# One unit loses its extra sm_90a code: from cicc -O1, which no unit can override, that crashes 12.4's ptxas.
set(buildkit_unit "${CMAKE_SOURCE_DIR}/aten/src/ATen/native/cuda/RowwiseScaledMM.cu")
if(EXISTS "${buildkit_unit}")
  cmake_language(DEFER CALL set_property SOURCE "${buildkit_unit}" DIRECTORY caffe2 PROPERTY COMPILE_FLAGS "")
endif()
