# A miniature with the order of PyTorch 2.12 and later: the environment reaches CMake only after project(). It is
# a fixture, and proves nothing about PyTorch.
cmake_minimum_required(VERSION 3.18)
project(Torch C CXX)
foreach(name BLAS CMAKE_PROJECT_INCLUDE USE_CUDA USE_KINETO)
  if(DEFINED ENV{${name}})
    set(${name} "$ENV{${name}}" CACHE STRING "" FORCE)
  endif()
endforeach()
set(CMAKE_INSTALL_RPATH "$ORIGIN")

find_library(CUDA_cupti_LIBRARY cupti PATHS "$ENV{CUDA_PATH}/lib64" NO_DEFAULT_PATH)
find_path(CUDAToolkit_CUPTI_INCLUDE_DIR cupti.h PATHS "$ENV{CUDA_PATH}/include" NO_DEFAULT_PATH)
add_subdirectory(kineto)
add_subdirectory(caffe2)

add_library(first OBJECT first.c)
add_custom_command(
  OUTPUT second.c
  COMMAND sh "${PROJECT_SOURCE_DIR}/hook.sh" compile
  COMMAND "${CMAKE_COMMAND}" -E copy "${PROJECT_SOURCE_DIR}/profiler.c" second.c
  DEPENDS profiler.c $<TARGET_OBJECTS:first>)
add_library(torch_cpu SHARED second.c $<TARGET_OBJECTS:first> $<TARGET_OBJECTS:blas>)
target_link_libraries(torch_cpu PRIVATE kineto)
file(WRITE "${PROJECT_BINARY_DIR}/version.py" "__version__ = '$ENV{PYTORCH_BUILD_VERSION}'\ncuda = '12.4'\n")
install(TARGETS torch_cpu DESTINATION lib)
install(FILES "${PROJECT_BINARY_DIR}/version.py" DESTINATION .)
