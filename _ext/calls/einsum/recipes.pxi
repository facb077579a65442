# What a checked einsum call is planned into.


cdef class Recipe:
    cpdef object run(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        """β·out + α·(the einsum), in `out` or else in a new array. Uses up `operands`."""
        raise NotImplementedError


cdef class ViewRecipe(Recipe):
    """A transpose or a diagonal of the one operand, with no copy."""

    cdef Labels source
    cdef Labels target

    def __init__(self, source, target):
        read_labels(source, &self.source)
        read_labels(target, &self.target)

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


cdef class ProgramRecipe(Recipe):
    """A program with one result, and the conversions that the engine refuses to make."""

    cdef readonly Executable code
    cdef dict casts    # the dtypes to round some operands to first, as NumPy does for `dtype=`
    cdef object stage  # the dtype to compute in, if the result must be converted afterwards
    cdef object dtype  # of a new result

    def __init__(self, Executable code not None, dict casts not None, stage, dtype):
        self.code, self.casts, self.stage, self.dtype = code, casts, stage, dtype

    cpdef object run(self, str caller, list operands, out, alpha, beta, Arenas workspace):
        if self.casts:
            for i, dtype in self.casts.items():
                operands[i] = converted(caller, operands[i], dtype)
        target = out
        if out is not None and self.stage is not None:
            target = converted(caller, out, self.stage, not is_constant(beta, 0))
        if target is not None:
            operands.append(target)
        result = self.code.run(caller, operands, alpha, beta, workspace)[self.code.results[0]]
        if self.stage is None:
            return result
        if out is None:
            return converted(caller, result, self.dtype)
        copy_into(caller, out, result)
        return out


cdef object converted(str caller, object operand, object dtype, bint is_read=True):
    """A new array like the operand, in another dtype."""
    if is_read and not isinstance(operand, Value):
        return operand.astype(dtype)
    result = new_buffer(higher_level(None, operand), np.empty_like(array_of(operand), dtype))
    if is_read:
        copy_into(caller, result, operand)
    return result
