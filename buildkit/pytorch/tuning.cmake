# gcc collects its garbage from 128 MB on, again and again. Waiting for 1 GB gives the same code sooner.
# clang puts files' dates in a precompiled header, which would defeat the cache in another work folder.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:--param=ggc-min-heapsize=1048576>")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:SHELL:-Xclang -fno-pch-timestamp>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR "$ENV{CUDAHOSTCXX}" MATCHES "(^|[/-])g[+][+][^/]*$")
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=--param=ggc-min-heapsize=1048576>")
endif()
