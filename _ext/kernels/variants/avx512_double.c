#define VECTOR_BYTES 64
#define REAL_BYTES 8
#define KERNEL_SET tensorops_avx512_double
#include "../kernel_set.h"
