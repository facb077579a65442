"""Reading and assigning by index."""

import operator
from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements, take_view
from tensorops._autodiff.rules.buffers import assign, copy
from tensorops._ext.calls import Value, as_result


def _basic_index(index: Any) -> tuple[tuple[Any, ...], bool]:
    """The index in a form that always gives a view; and whether it had `...`."""
    items = [_basic_item(item) for item in (index if type(index) is tuple else (index,))]
    return (tuple(items), True) if ... in items else ((*items, ...), False)


def _basic_item(item: Any) -> Any:
    if type(item) in (int, slice) or item is None or item is ...:
        return item
    if isinstance(item, (bool, np.ndarray)) or not hasattr(item, "__index__"):
        raise TypeError(
            f"a tracked value takes integers, slices, None and ... as an index, not "
            f"{type(item).__name__}. To select or mask, multiply by a constant array"
        )
    return operator.index(item)


@implements(method="__getitem__")
def get_item(a: Value, index: Any) -> Any:
    index, has_ellipsis = _basic_index(index)
    view = take_view(a, operator.getitem, index)
    return view if has_ellipsis or view._array.ndim else as_result(copy(view))


@implements(method="__setitem__")
def set_item(a: Value, index: Any, source: Any) -> None:
    if a._is_scalar:
        raise TypeError("a tracked scalar is a snapshot, and cannot be assigned to")
    assign(take_view(a, operator.getitem, _basic_index(index)[0]), source)
