# The way of every einsum, whichever function it came through. One seen before runs no Python code.

cdef str AUTO = "auto", SAFE = "safe", KEEP_ORDER = "K", C_ORDER = "C"
cdef tuple C_ORDERED = (None, C_ORDER, SAFE)  # dtype, order, casting
cdef tuple NUMPY_DEFAULTS = (None, KEEP_ORDER, SAFE)

cdef CallCache single_steps = CallCache()  # subscripts -> SingleStep
cdef CallCache recipes = CallCache()       # options and layouts -> Recipe
cdef Patterns patterns = Patterns()        # the same without their sizes


@cython.final
cdef class Entry:
    """A public function that is an einsum underneath, and where it differs from the others."""

    cdef readonly str caller
    cdef readonly str target       # what it calls the array that it writes
    cdef readonly bint in_place    # the target gives sizes and the dtype, as for the primitives
    cdef readonly bint like_numpy  # it may return a view, and a 0-d result is a scalar
    cdef Names names

    def __init__(self, str caller not None, *, bint in_place=False, bint like_numpy=False):
        self.caller, self.in_place, self.like_numpy = caller, in_place, like_numpy
        self.target = "C" if in_place else "out"
        self.names = Names("operand 0", "operand 1", "C")
        if not in_place:
            self.names.c = "out"


cdef SingleStep find_single_step(subscripts, tuple ranks):
    key = subscripts if ranks is None else (subscripts, ranks)
    step = single_steps.get(key)
    if step is None:
        step = single_steps.put(key, SingleStep(above.notation.single_step(subscripts, ranks)), 2)
    return <SingleStep>step


cdef object try_single_step(Entry entry, subscripts, tuple operands, out, alpha, beta, conj):
    """The result, or None if the call needs a recipe."""
    cdef Py_ssize_t count = len(operands)
    if not 1 <= count <= 2:
        return None
    A, B = operands[0], operands[count - 1]
    cdef cnp.ndarray left = exact_array(A), right = exact_array(B), target = exact_array(out)
    if left is None or right is None or (target is None) != (out is None):
        return None
    cdef SingleStep step = find_single_step(subscripts, None)
    if step.operands == count and not step.has_ranks(left, right):  # an ellipsis, or a mistake
        step = find_single_step(subscripts, (left.ndim, right.ndim)[:count])
    if step.operands != count or not step.fits(left, right, target):
        return None
    if count == 1:
        B = None
    cdef Signature signature = step.signature
    if conj is not None:
        conj = read_conj(entry.caller, conj, count)
        signature.conj[IN_A], signature.conj[IN_B] = conj[0], conj[count - 1]
    if out is None:
        refuse_beta(entry.caller, beta)
        return update_new(entry.caller, &entry.names, A, B, &signature, alpha)
    C = as_target(entry.caller, entry.target, out)
    apply_update(entry.caller, &entry.names, C, A, B, &signature, alpha, beta)
    return out


cdef inline cnp.ndarray exact_array(object value):
    """The array of a base-class or tracked operand; otherwise None."""
    if cnp.PyArray_CheckExact(value):
        return <cnp.ndarray>value
    return (<Value>value)._array if isinstance(value, Value) else None


cdef int refuse_beta(str caller, beta) except -1:
    cdef Factor factor
    read_factor(caller, "beta", beta, &factor)
    if factor.re != 0 or factor.im != 0 or isinstance(beta, Value):
        raise ValueError(f"{caller}: beta is {beta}, but there is no out for it to scale")
    return 0


cdef tuple read_conj(str caller, conj, Py_ssize_t count):
    """One bool for each operand."""
    try:
        flags = tuple(conj)
    except TypeError:
        raise TypeError(f"{caller}: conj must be one flag for each operand, not {conj!r}") from None
    if len(flags) != count:
        raise ValueError(f"{caller}: conj has {len(flags)} flags, but there are {count} operands")
    return tuple([as_flag(caller, "each flag in conj", flag) == 1 for flag in flags])


cdef object run_recipe(
    Entry entry, subscripts, tuple given, out, alpha, beta, conj, optimize, memory_limit,
    Arenas workspace, tuple numpy_options, CallCache cache,
):
    cdef str caller = entry.caller
    cdef Factor a, b
    cdef list operands = as_operands(caller, given)
    target = None if out is None else as_target(caller, entry.target, out)
    if out is None:
        refuse_beta(caller, beta)
        beta = 0
    elif running_level != NULL:
        check_can_hold(caller, target, level_of((*operands, target, alpha, beta)))
    read_factor(caller, "alpha", alpha, &a)
    read_factor(caller, "beta", beta, &b)
    if conj is not None:
        conj = read_conj(caller, conj, len(operands))
    cdef bint may_view = (
        entry.like_numpy and len(operands) == 1 and out is None and not (conj and conj[0])
        and a.kind <= kind_of(array_of(operands[0])) and is_constant(alpha, 1)
    )
    cdef int flags = <int>a.kind + 4 * <int>b.kind + 16 * may_view
    cdef tuple options = (entry, subscripts, freeze(optimize), memory_limit, conj, numpy_options)
    key = (options, layout_key(operands, target, flags))
    cdef Recipe recipe = cache.get(key)
    if recipe is None or (recipe.cache_bytes and recipe.cache_bytes != cache_in_use()):
        recipe = new_recipe(options, optimize, flags, operands, target)
        cache.put(key, recipe, len(operands))
    result = recipe.run(caller, operands, target, alpha, beta, workspace)
    return result if out is None else out


cdef Recipe new_recipe(tuple options, optimize, int flags, list operands, out):
    """From that of an earlier call which differed only in its sizes, or else by planning."""
    entry, subscripts, _, memory_limit, conj, numpy_options = options
    cdef list arrays = operands if out is None else [*operands, out]
    key = (options, flags, out is None)
    cdef Recipe recipe = patterns.find(key, arrays)
    if recipe is not None:
        return recipe
    call = above.notation.Call(
        entry, subscripts, optimize, memory_limit, conj, *numpy_options,
        (flags & 3, flags >> 2 & 3), flags >= 16,
    )
    recipe, variants = above.notation.plan_call(call, operands, out)
    return patterns.keep(key, arrays, variants, recipe)


cpdef object evaluate(
    Entry entry, subscripts, tuple operands, out=None, alpha=1, beta=0, conj=None, optimize=AUTO,
    memory_limit=None, workspace=None, tuple numpy_options=C_ORDERED, CallCache cache=None,
):
    """β·out + α·(the einsum). `numpy_options` are the dtype, the order and the casting."""
    if workspace is not None and not isinstance(workspace, Arenas):
        raise TypeError(
            f"{entry.caller}: workspace must be a Workspace, not {type(workspace).__name__}"
        )
    result = None
    if numpy_options is C_ORDERED or numpy_options is NUMPY_DEFAULTS:
        if memory_limit is None and (optimize is AUTO or optimize is True or optimize is False):
            result = try_single_step(entry, subscripts, operands, out, alpha, beta, conj)
    if result is None:
        result = run_recipe(
            entry, subscripts, operands, out, alpha, beta, conj, optimize, memory_limit,
            <Arenas>workspace, numpy_options, recipes if cache is None else cache,
        )
    return as_result(result) if entry.like_numpy and out is None else result
