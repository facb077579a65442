/* The integer kernels of each size: for any processor, and for those with AVX2. */
#include "../kernels.h"

#define JOINED(name, type, bytes) name##_##type##_##bytes
#define EXPANDED(name, type, bytes) JOINED(name, type, bytes)
#define NAMED(name) EXPANDED(name, INTEGER, VECTOR_BYTES)
#define PAIR(type, bytes) [sizeof(type)] = {update_##type##_##bytes, convert_##type##_##bytes}
#define EACH_SIZE(bytes) \
    {PAIR(uint8_t, bytes), PAIR(uint16_t, bytes), PAIR(uint32_t, bytes), PAIR(uint64_t, bytes)}

#define VECTOR_BYTES 16
#define TARGET
#define INTEGER uint8_t
#include "../integer_kernel.h"
#define INTEGER uint16_t
#include "../integer_kernel.h"
#define INTEGER uint32_t
#include "../integer_kernel.h"
#define INTEGER uint64_t
#include "../integer_kernel.h"
const IntegerKernels tensorops_baseline_integers[] = EACH_SIZE(16);

#ifdef __x86_64__
#undef VECTOR_BYTES
#undef TARGET
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define INTEGER uint8_t
#include "../integer_kernel.h"
#define INTEGER uint16_t
#include "../integer_kernel.h"
#define INTEGER uint32_t
#include "../integer_kernel.h"
#define INTEGER uint64_t
#include "../integer_kernel.h"
const IntegerKernels tensorops_avx2_integers[] = EACH_SIZE(32);
#endif
