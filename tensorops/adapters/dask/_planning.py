"""With `array.query-planning`, a Dask array is an expression. Our steps are graphs of tasks."""

from typing import Any

import dask.array as da
from dask.array.core import Array as GraphArray
from dask.core import flatten

__all__ = ["GraphArray", "as_graph", "from_graph"]


def as_graph(array: Any) -> GraphArray:
    if isinstance(array, GraphArray):
        return array
    settled = array.optimize()
    name, *_ = next(flatten(settled.__dask_keys__()))
    return GraphArray(settled.__dask_graph__(), name, settled.chunks, meta=settled._meta)


def from_graph(array: GraphArray) -> da.Array:
    if da.Array is GraphArray:
        return array
    # What `persist` uses. Dask has no public name for it, and it loads only with query planning.
    from dask.array._array_expr._collection import from_graph as expression

    keys = list(flatten(array.__dask_keys__()))
    return expression(dict(array.dask), array._meta, array.chunks, keys, "tensorops")
