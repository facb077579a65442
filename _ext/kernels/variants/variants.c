/* Which kernels this processor can run. */
#include "../kernels.h"

extern const KernelSet tensorops_baseline_float, tensorops_baseline_double;
extern const IntegerKernels tensorops_baseline_integers[];

#ifdef __x86_64__

extern const KernelSet tensorops_avx2_float, tensorops_avx2_double;
extern const KernelSet tensorops_avx512_float, tensorops_avx512_double;
extern const IntegerKernels tensorops_avx2_integers[];

static const Variant variants[] = {
    {"baseline", 16, true, {&tensorops_baseline_float, &tensorops_baseline_double},
     tensorops_baseline_integers},
    {"avx2", 32, true, {&tensorops_avx2_float, &tensorops_avx2_double},
     tensorops_avx2_integers},
    {"avx512", 64, true, {&tensorops_avx512_float, &tensorops_avx512_double},
     tensorops_avx2_integers},
};

/* These checks include the operating system's support for the wider registers. */
static int supported(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 1;
    return __builtin_cpu_supports("avx512f") ? 3 : 2;
}

#else

static const Variant variants[] = {
    {"baseline", 16, false, {&tensorops_baseline_float, &tensorops_baseline_double},
     tensorops_baseline_integers},
};

static int supported(void) { return 1; }

#endif

const Variant *tensorops_variant(int index)
{
    return index >= 0 && index < supported() ? &variants[index] : NULL;
}
