#define VECTOR_BYTES 16
#define REAL_BYTES 4
#define KERNEL_SET tensorops_baseline_float
#include "../kernel_set.h"
