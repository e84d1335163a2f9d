#pragma once
#define AT_BLAS_USE_CBLAS_DOT() 0
