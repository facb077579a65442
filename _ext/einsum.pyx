"""The entry points of index notation. A call that has been seen before runs no Python code."""

import inspect

import numpy as np

cimport numpy as cnp

from tensorops._ext.arguments cimport (
    Factor, as_flag, as_output, kind_of, read_factor, result_dtype,
)
from tensorops._ext.call_cache cimport CallCache, all_arrays, as_inputs, freeze, layout_key
from tensorops._ext.engine cimport check_update, new_result, update
from tensorops._ext.hooks cimport dispatch, is_plain
from tensorops._ext.core cimport IN_A, IN_B, Signature
from tensorops._ext.program cimport Runner
from tensorops._ext.single_step cimport SingleStep
from tensorops._ext.workspace cimport Workspace

cnp.import_array()

cdef object MISSING = object()
cdef str AUTO = "auto", SAFE = "safe", KEEP_ORDER = "K", C_ORDER = "C"
cdef tuple C_ORDERED = (None, C_ORDER, SAFE)  # dtype, order, casting

cdef CallCache single_steps = CallCache()  # subscripts -> SingleStep
cdef CallCache planned_calls = CallCache()  # options and layouts -> Runner
cdef CallCache label_lists = CallCache()  # labels in lists or tuples -> Subscripts
cdef dict planner = {}


def install_planner(**functions):
    """Receive the functions of `tensorops._notation` that check and plan a new call."""
    planner.update(functions)


cdef SingleStep find_single_step(subscripts, tuple ranks):
    key = subscripts if ranks is None else (subscripts, ranks)
    step = single_steps.get(key)
    if step is None:
        step = single_steps.put(key, SingleStep(planner["single_step"](subscripts, ranks)), 2)
    return <SingleStep>step


cdef cnp.ndarray try_single_step(str caller, subscripts, tuple operands, out, alpha, beta, conj):
    """The result, or None if the call needs the planner."""
    cdef Py_ssize_t count = len(operands)
    if not 1 <= count <= 2 or not all_arrays(operands):
        return None
    cdef cnp.ndarray A = <cnp.ndarray>operands[0], B = <cnp.ndarray>operands[count - 1], C
    cdef SingleStep step = find_single_step(subscripts, None)
    if step.operands == count and not step.has_ranks(A, B):  # an ellipsis, or a mistake
        step = find_single_step(subscripts, tuple([(<cnp.ndarray>x).ndim for x in operands]))
    if step.operands != count or not step.fits(A, B, out):
        return None
    if count == 1:
        B = None
    cdef Signature signature = step.signature
    if conj is not None:
        conj = read_conj(caller, conj, count)
        signature.conj[IN_A], signature.conj[IN_B] = conj[0], conj[count - 1]
    if out is None:
        refuse_beta(caller, beta)
        C = new_result(A, B, &signature, result_dtype(caller, A, B, alpha, 0))
        signature.private, beta = True, 0
    else:
        C = as_output(caller, target_name(caller), out)
        if not (cnp.PyArray_ISCOMPLEX(C) or (is_real(alpha) and is_real(beta))):
            # `update` makes the same check, but would call `out` C.
            names = ("operand 0", "operand 1", target_name(caller))
            check_update(caller, names, C, A, B, &signature, alpha, beta)
    update(caller, C, A, B, &signature, alpha, beta)
    return C


cdef inline bint is_real(value) noexcept:
    return type(value) is int or isinstance(value, float)


cdef inline str target_name(str caller):
    return "C" if caller == "einsum_" else "out"


cdef int refuse_beta(str caller, beta) except -1:
    cdef Factor factor
    read_factor(caller, "beta", beta, &factor)
    if factor.re != 0 or factor.im != 0:
        raise ValueError(f"{caller}: beta is {beta}, but there is no out for it to scale")
    return 0


cpdef tuple read_conj(str caller, conj, Py_ssize_t count):
    """One bool for each operand."""
    if conj is None:
        return (False,) * count
    try:
        flags = tuple(conj)
    except TypeError:
        raise TypeError(f"{caller}: conj must be one flag for each operand, not {conj!r}") from None
    if len(flags) != count:
        raise ValueError(f"{caller}: conj has {len(flags)} flags, but there are {count} operands")
    return tuple([as_flag(caller, "each flag in conj", flag) == 1 for flag in flags])


cpdef object evaluate(
    str caller, subscripts, tuple operands, out, alpha, beta, conj, optimize, memory_limit,
    workspace, tuple numpy_options=None, CallCache cache=None,
):
    """Run a call that no hook took, planning it if it is new. Returns an array, even if 0-d."""
    cdef Factor a, b
    cdef list arrays = as_inputs(caller, operands)
    cdef cnp.ndarray target = None if out is None else as_output(caller, target_name(caller), out)
    if out is None:
        refuse_beta(caller, beta)
        beta = 0
    read_factor(caller, "alpha", alpha, &a)
    read_factor(caller, "beta", beta, &b)
    if conj is not None:
        conj = read_conj(caller, conj, len(arrays))
    if workspace is not None and not isinstance(workspace, Workspace):
        raise TypeError(f"{caller}: workspace must be a Workspace, not {type(workspace).__name__}")
    cdef bint may_view = (
        len(arrays) == 1 and out is None and caller == "einsum" and not (conj and conj[0])
        and a.kind <= kind_of(arrays[0]) and alpha == 1
    )
    if numpy_options is None:
        numpy_options = C_ORDERED
    layout = layout_key(arrays, target, <int>a.kind + 4 * <int>b.kind + 16 * may_view)
    key = (caller, subscripts, freeze(optimize), memory_limit, conj, numpy_options, layout)
    if cache is None:
        cache = planned_calls
    try:
        runner = cache.get(key)
    except TypeError:  # an unhashable option: the planner refuses it, or makes sense of it
        runner = key = None
    if runner is None:
        runner = planner["plan_call"](
            caller, subscripts, optimize, memory_limit, conj, numpy_options, arrays, target,
            (a.kind, b.kind), may_view,
        )
        if key is not None:
            cache.put(key, runner, len(arrays))
    result = (<Runner>runner).run(arrays, target, alpha, beta, <Workspace>workspace)
    return result if out is None else out


cdef bint all_plain(tuple operands, out, alpha, beta) noexcept:
    for operand in operands:
        if not is_plain(operand):
            return False
    return (out is None or is_plain(out)) and is_number(alpha) and is_number(beta)


cdef inline bint is_number(value) noexcept:
    return is_plain(value) or type(value) is complex or isinstance(value, cnp.generic)


cdef tuple read_interleaved(first, tuple rest):
    """The subscripts and the operands of `einsum(a, labels, b, labels, ...)`."""
    key = integer_terms(first, rest)
    subscripts = None if key is None else label_lists.get(key)
    if subscripts is not None:
        return subscripts, (first,) + rest[1:len(rest) - 1:2]
    subscripts, operands = planner["read_call"]("einsum", first, rest)
    if key is not None:
        label_lists.put(key, subscripts, len(operands))
    return subscripts, operands


cdef tuple integer_terms(first, tuple rest):
    """The label lists as a key, or None if they might not be what they compare equal to."""
    if not cnp.PyArray_Check(first):
        return None
    cdef list key = [len(rest)]
    cdef Py_ssize_t i
    for i in range(len(rest)):
        if i % 2 == 0 or i == len(rest) - 1:
            if type(rest[i]) is not list and type(rest[i]) is not tuple:
                return None
            for label in rest[i]:
                if type(label) is not int and label is not Ellipsis:
                    return None
                key.append(label)
            key.append(None)
    return tuple(key)


cdef object read_label_pair(pair):
    """The subscripts of `einsum_(C, (input_labels, output_labels), ...)`."""
    # Other types, such as iterators, may be hashable and yet not read the same twice.
    if type(pair) is not tuple or not is_made_of_tuples(pair):
        return planner["read_subscripts"]("einsum_", pair)
    try:
        subscripts = label_lists.get(pair)
    except TypeError:
        subscripts = None  # the parser says which label is not hashable
    if subscripts is None:
        subscripts = planner["read_subscripts"]("einsum_", pair)
        label_lists.put(pair, subscripts, len(subscripts.inputs))
    return subscripts


cdef bint is_made_of_tuples(tuple pair) except -1:
    if len(pair) != 2 or type(pair[0]) is not tuple or type(pair[1]) is not tuple:
        return False
    for term in <tuple>pair[0]:
        if type(term) is not tuple:
            return False
    return True


cdef inline bint has_default_plan(optimize, memory_limit, workspace) noexcept:
    """Whether these options are valid, and of no consequence to a single step."""
    return (
        (optimize is AUTO or optimize is True or optimize is False)
        and memory_limit is None
        and (workspace is None or type(workspace) is Workspace)
    )


def einsum(
    subscripts=MISSING, *operands, out=None, dtype=None, order="K", casting="safe",
    optimize="auto", alpha=1, beta=0, conj=None, memory_limit=None, workspace=None,
):
    """β·out + α·(the Einstein sum of the operands): a drop-in for `numpy.einsum`.

    `conj` has one flag for each operand. `optimize` takes what opt_einsum takes, and
    `memory_limit` is the most elements in an intermediate. A `Workspace` keeps the
    intermediates' memory between calls.
    """
    if type(subscripts) is not str:
        if subscripts is MISSING:
            raise ValueError("einsum: give subscripts and at least one operand")
        subscripts, operands = read_interleaved(subscripts, operands)
    if not all_plain(operands, out, alpha, beta):
        options = dict(
            out=out, dtype=dtype, order=order, casting=casting, optimize=optimize, alpha=alpha,
            beta=beta, conj=conj, memory_limit=memory_limit, workspace=workspace,
        )
        result = dispatch(einsum, (out, *operands, alpha, beta), (subscripts, *operands), options)
        if result is not NotImplemented:
            return result
    cdef bint usual = dtype is None and casting is SAFE
    usual = usual and (order is KEEP_ORDER or order is C_ORDER)
    result = None
    if usual and has_default_plan(optimize, memory_limit, workspace):
        result = try_single_step("einsum", subscripts, operands, out, alpha, beta, conj)
    if result is None:
        if dtype is not None:
            dtype = np.dtype(dtype)
        result = evaluate(
            "einsum", subscripts, operands, out, alpha, beta, conj, optimize, memory_limit,
            workspace, (dtype, order, casting),
        )
    if out is None and cnp.PyArray_NDIM(<cnp.ndarray>result) == 0:
        return result[()]
    return result


# The default is there only to raise NumPy's ValueError, and not Python's TypeError.
einsum.__signature__ = inspect.signature(einsum).replace(
    parameters=[
        parameter.replace(default=parameter.empty) if parameter.default is MISSING else parameter
        for parameter in inspect.signature(einsum).parameters.values()
    ]
)


def einsum_(
    C, subscripts, *operands, alpha=1, beta=0, conj=None, optimize="auto", memory_limit=None,
    workspace=None,
):
    """C = β·C + α·(the Einstein sum of the operands). Returns C.

    `subscripts` is a string, or (input_labels, output_labels) with any hashable labels. An
    output label may repeat, which writes a diagonal, or be in no input, which broadcasts.
    """
    if type(subscripts) is not str:
        subscripts = read_label_pair(subscripts)
    if not all_plain(operands, C, alpha, beta):
        options = dict(
            alpha=alpha, beta=beta, conj=conj, optimize=optimize, memory_limit=memory_limit,
            workspace=workspace,
        )
        result = dispatch(einsum_, (C, *operands, alpha, beta), (C, subscripts, *operands), options)
        if result is not NotImplemented:
            return result
    if C is None:
        raise TypeError("einsum_: C must be a writable ndarray, not None")
    if has_default_plan(optimize, memory_limit, workspace):
        if try_single_step("einsum_", subscripts, operands, C, alpha, beta, conj) is not None:
            return C
    return evaluate(
        "einsum_", subscripts, operands, C, alpha, beta, conj, optimize, memory_limit, workspace
    )


cpdef object offer_as_einsum(str caller, subscripts, tuple operands, dict options):
    """Offer a call as the `einsum` that it stands for, so that hooks need know only that.

    They also get the keyword `caller`, since `einsum` alone returns views and scalars.
    """
    options = dict(
        out=None, dtype=None, order="C", casting="safe", optimize="auto", alpha=1, beta=0,
        conj=None, memory_limit=None, workspace=None, caller=caller,
    ) | options
    candidates = (options["out"], *operands, options["alpha"], options["beta"])
    return dispatch(einsum, candidates, (subscripts, *operands), options)
