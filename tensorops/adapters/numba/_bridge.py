"""The C API as intrinsics, which put its descriptors on the stack of the compiled function."""

import ctypes
from collections.abc import Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tensorops import capi

DTYPES = (types.float32, types.float64, types.complex64, types.complex128)  # in the header's order
OUT_OF_MEMORY = 2
INT, POINTER = cgutils.int32_t, cgutils.voidptr_t


def link_by_name() -> None:
    """numba can cache code that calls a symbol, but not code that holds an address."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    open_capsule = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    address = open_capsule(capi._table, b"tensorops.capi._table")
    _version, update, _create, _execute, _destroy, error = (ctypes.c_void_p * 6).from_address(
        address
    )
    binding.add_symbol("tensorops_update", update)
    binding.add_symbol("tensorops_error", error)


link_by_name()


def call(builder: ir.IRBuilder, result: ir.Type, name: str, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def on_stack(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.bitcast(cgutils.alloca_once_value(builder, value), POINTER)


def describe(
    context: Any, builder: ir.IRBuilder, kind: Any, value: Any, labels: Sequence[int]
) -> Any:
    """A pointer to a `tensorops_tensor`."""
    array = context.make_array(kind)(context, builder, value)
    fields = [
        builder.bitcast(array.data, POINTER),
        INT(DTYPES.index(kind.dtype)),
        INT(kind.ndim),
        on_stack(builder, array.shape),
        on_stack(builder, array.strides),
        on_stack(builder, cgutils.pack_array(builder, [INT(label) for label in labels], INT)),
        INT(0),
    ]
    return on_stack(builder, cgutils.make_anonymous_struct(builder, fields))


def updater(terms: Sequence[Sequence[int]]) -> Any:
    """`tensorops_update` for the labels of C, A and perhaps B."""

    @intrinsic
    def update(_typing: Any, C: Any, A: Any, B: Any, alpha: Any, beta: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            arrays = zip(signature.args, values, terms, strict=False)
            tensors = [describe(context, builder, *array) for array in arrays]
            tensors += [POINTER(None)] * (3 - len(terms))
            factors = [on_stack(builder, value) for value in values[3:]]
            return call(builder, INT, "tensorops_update", *tensors, *factors)

        return types.intc(C, A, B, types.complex128, types.complex128), generate

    return update


@intrinsic
def last_error(_typing: Any) -> Any:
    """`tensorops_error` as a string, which borrows the text."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, _values: Any) -> Any:
        text = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        text.data = call(builder, POINTER, "tensorops_error")
        text.length = call(builder, cgutils.intp_t, "strlen", text.data)
        text.kind = text.is_ascii = INT(1)  # a byte for each character
        text.hash = text.hash.type(-1)
        return text._getvalue()

    return types.unicode_type(), generate


@intrinsic
def report_if_in_worker(_typing: Any, message: Any) -> Any:
    """numba drops what a worker of `prange` raises, so show it as Python shows such exceptions."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        state = call(builder, POINTER, "PyGILState_GetThisThreadState")
        with builder.if_then(cgutils.is_null(builder, state)):
            text = cgutils.create_struct_proxy(signature.args[0])(context, builder, values[0])
            gil = python.gil_ensure()
            python.err_set_string("PyExc_ValueError", text.data)
            python.err_write_unraisable(python.get_null_object())
            python.gil_release(gil)
        return context.get_dummy_value()

    return types.none(types.unicode_type), generate
