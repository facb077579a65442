#define VECTOR_BYTES 32
#define REAL_BYTES 8
#define KERNEL_SET tensorops_avx2_double
#include "../kernel_set.h"
