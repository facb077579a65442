#define VECTOR_BYTES 16
#define REAL_BYTES 8
#define KERNEL_SET tensorops_baseline_double
#include "../kernel_set.h"
