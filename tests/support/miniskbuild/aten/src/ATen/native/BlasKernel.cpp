#include <ATen/Config.h>
extern "C" int cblas_dot() { return AT_BLAS_USE_CBLAS_DOT(); }
