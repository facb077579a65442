/* The kernel that changes type. It computes in double, and rounds once. A real c takes the real
 * part. */

INLINE double read_real(bool is_double, const char *a, ptrdiff_t index)
{
    return is_double ? ((const double *)a)[index] : ((const float *)a)[index];
}

/* `crossed` is false when the factors are real, and `reads` when beta is 0. */
INLINE void convert_run(int parts, int source, bool crossed, bool reads, const char *a, real *c,
                        ptrdiff_t count, const Factors u)
{
    const bool is_double = source & 1, is_complex = source & 2;
    const double sign = u.conj_a ? -1 : 1;
    for (ptrdiff_t i = 0; i < count; i++, c += parts) {
        double re = read_real(is_double, a, is_complex ? 2 * i : i);
        double im = is_complex ? sign * read_real(is_double, a, 2 * i + 1) : 0;
        double x = u.alpha[0] * re, y = is_complex ? u.alpha[0] * im : 0;
        if (crossed && u.alpha[1] != 0) {
            x -= u.alpha[1] * im;
            y += u.alpha[1] * re;
        }
        if (reads) {
            x += u.beta[0] * c[0];
            y += u.beta[0] * c[parts - 1];
            if (crossed && parts == 2 && u.beta[1] != 0) {
                x -= u.beta[1] * c[1];
                y += u.beta[1] * c[0];
            }
        }
        c[0] = (real)x;
        if (parts == 2)
            c[1] = (real)y;
    }
}

INLINE void convert_from(int parts, int source, KERNEL_PARAMETERS)
{
    const Factors u = *factors;
    const bool crossed = u.alpha[1] != 0 || u.beta[1] != 0;
    const bool reads = u.beta[0] != 0 || u.beta[1] != 0;
    const ptrdiff_t run = loops->run;
    Pacer pacer = make_pacer(ahead, loops->outer.count * loops->rows.count);
    EACH(outer, loops->outer) EACH(row, loops->rows) {
        const char *from = a + outer->a + row->a;
        real *to = (real *)(c + outer->c + row->c);
        pace(&pacer);
        if (run == 1)
            convert_run(parts, source, crossed, reads, from, to, 1, u);
        else if (crossed)
            convert_run(parts, source, true, reads, from, to, run, u);
        else if (reads)
            convert_run(parts, source, false, true, from, to, run, u);
        else
            convert_run(parts, source, false, false, from, to, run, u);
    }
}

INLINE void convert(int parts, KERNEL_PARAMETERS)
{
    const int own = (REAL_BYTES == 8) + 2 * (parts == 2);
    switch (loops->source ^ own) {
    case 1:
        convert_from(parts, own ^ 1, KERNEL_ARGUMENTS);
        break;
    case 2:
        convert_from(parts, own ^ 2, KERNEL_ARGUMENTS);
        break;
    default:
        convert_from(parts, own ^ 3, KERNEL_ARGUMENTS);
    }
}
