# What a checked einsum call is planned into.

cdef double LARGE_INTERMEDIATE = 1 << 20  # bytes; less stays in any real cache


cdef class Recipe:
    cdef public Py_ssize_t cache_bytes  # the `cache_in_use` that it was planned for, if it matters

    cpdef object run(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        """β·out + α·(the einsum), in `out` or else in a new array. Uses up `operands`."""
        raise NotImplementedError

    def resized(self, tuple sizes not None):
        """For a call that differs only in its sizes above 1; or None if that needs planning."""
        return None


cdef class ViewRecipe(Recipe):
    """A transpose or a diagonal of the one operand, with no copy."""

    cdef Labels source
    cdef Labels target

    def __init__(self, source, target):
        read_labels(source, &self.source)
        read_labels(target, &self.target)

    def resized(self, tuple sizes not None):
        return self

    cpdef object run(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        cdef cnp.ndarray array = array_of(operands[0])
        cdef cnp.npy_intp shape[MAX_DIMS]
        cdef cnp.npy_intp strides[MAX_DIMS]
        cdef int i, j
        if level_of(operands) is not None and not self.target.count:
            return private_copy(operands[0])  # it becomes a scalar, which must not change
        for i in range(self.target.count):
            strides[i] = 0
            for j in range(self.source.count):
                if self.source.at[j] == self.target.at[i]:
                    shape[i] = cnp.PyArray_DIM(array, j)
                    strides[i] += cnp.PyArray_STRIDE(array, j)
        view = new_array(
            array.descr, self.target.count, shape, strides, cnp.PyArray_DATA(array),
            cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE,
        )
        cnp.set_array_base(view, array)
        return view_of(operands[0], view)


@cython.no_gc
cdef class ProgramRecipe(Recipe):
    """A program with one result, and the conversions that the engine refuses to make."""

    cdef readonly Executable code
    cdef public Executable in_slabs  # if set, it serves plain arrays; a tape keeps all anyway
    cdef dict casts    # the dtypes to round some operands to first, as NumPy does for `dtype=`
    cdef object stage  # the dtype to compute in, if the result must be converted afterwards
    cdef object dtype  # of a new result
    cdef object link   # if set, transforms are told of the product by this, and not of each step

    def __init__(self, Executable code not None, dict casts not None, stage, dtype, link=None):
        self.code, self.casts, self.stage, self.dtype, self.link = code, casts, stage, dtype, link

    def resized(self, tuple sizes not None):
        cdef ProgramRecipe twin = ProgramRecipe.__new__(ProgramRecipe)
        twin.code, twin.casts = self.code.resized(sizes), self.casts
        twin.stage, twin.dtype = self.stage, self.dtype
        return None if has_large_intermediate(twin.code) else twin

    cpdef object run(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        if self.casts:
            for i, dtype in self.casts.items():
                operands[i] = converted(caller, operands[i], dtype)
        target = out
        if out is not None and self.stage is not None:
            target = converted(caller, out, self.stage, not is_constant(beta, 0))
        if self.link is None or is_zero(caller, alpha) or (
            level_of((*operands, target, alpha, beta)) is None
        ):
            result = self.run_code(caller, operands, target, alpha, beta, workspace)
        else:
            result = self.run_linked(caller, operands, target, alpha, beta, workspace)
        if self.stage is None:
            return result
        if out is None:
            return converted(caller, result, self.dtype)
        copy_into(caller, out, result)
        return out

    cdef object run_code(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        cdef Executable code = self.code
        if out is not None:
            operands.append(out)
        if self.in_slabs is not None and level_of((*operands, alpha, beta)) is None:
            code = self.in_slabs
        return code.run(caller, operands, alpha, beta, workspace)[code.results[0]]

    cdef object run_linked(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        """Compute the product where no transform sees it, and then add it to `out`."""
        cdef Signature signature
        cdef bint scales_later = isinstance(alpha, Value)
        factor = 1 if scales_later else as_scalar(alpha)
        data = None if out is None else np.empty_like(array_of(out))
        cdef Level level = swap_level(None)
        try:
            data = self.run_code(
                caller, [array_of(x) for x in operands], data, factor, 0, workspace
            )
        finally:
            swap_level(level)
        product = new_buffer(level_of(operands), data)
        self.link(caller, operands, product, factor)
        if out is None and not scales_later:
            return product
        if out is None:
            out = new_buffer(level_of((product, alpha)), np.empty_like(data))
        align(data.ndim, data.ndim, 0, &signature)
        factor = alpha if scales_later else 1
        apply_update(caller, &ABC, out, product, None, &signature, factor, beta)
        return out


cpdef bint has_large_intermediate(Executable code) except -1:
    """Whether the program might run better in slabs, with some number of threads."""
    cdef double largest = code.largest_intermediate()
    return largest > 0 and largest >= min(LARGE_INTERMEDIATE, <double>cache_in_use())


cdef object converted(str caller, object operand, object dtype, bint is_read=True):
    """A new array like the operand, in another dtype."""
    if is_read and not isinstance(operand, Value):
        return operand.astype(dtype)
    result = new_buffer(higher_level(None, operand), np.empty_like(array_of(operand), dtype))
    if is_read:
        copy_into(caller, result, operand)
    return result
