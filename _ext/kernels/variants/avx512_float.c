#define VECTOR_BYTES 64
#define REAL_BYTES 4
#define KERNEL_SET tensorops_avx512_float
#include "../kernel_set.h"
