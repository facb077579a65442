#define VECTOR_BYTES 32
#define REAL_BYTES 4
#define KERNEL_SET tensorops_avx2_float
#include "../kernel_set.h"
