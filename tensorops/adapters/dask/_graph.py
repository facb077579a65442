"""The task graph of one step.

A task contracts a short run of blocks along the summed axes into one partial sum, with β = 1, and
a chain of additions folds the partial sums into each block of the result. The products thus run in
parallel, and memory holds a few blocks for each thread however long the sum is. (One chain of
products would be serial, and idle threads would load all of its inputs ahead of it.)
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.blockwise import blockwise
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task, TaskRef

from tensorops._notation.hosts import Operation
from tensorops._program import unique
from tensorops.adapters.dask._chunks import Chunks, block_size, choose_chunks, default_chunks
from tensorops.adapters.dask._planning import GraphArray, as_graph, from_graph
from tensorops.adapters.dask._tasks import Product, add_partial_sums

MOST_ADDED_AT_ONCE = 16

Place = dict[int, int]  # a block's number along each label


def contract(
    step: Operation,
    operands: Sequence[da.Array],
    dtype: np.dtype,
    wanted: Sequence[Chunks] | None = None,
    fan_in: int | None = None,
) -> da.Array:
    """A step's result, in the `wanted` chunks, if any. No task adds more than `fan_in` sums."""
    if 0 in step.shape or any(operand.size == 0 for operand in operands):
        return da.zeros(step.shape, dtype=dtype, chunks=wanted or default_chunks(step.shape, dtype))
    chunks = choose_chunks(step, operands, dtype, wanted)
    aligned = [
        as_graph(operand.rechunk(tuple(chunks[label] for label in term), method="tasks"))
        for operand, term in zip(operands, step.inputs, strict=True)
    ]
    real_part = any(operand.dtype.kind == "c" for operand in operands)
    result = from_graph(StepGraph(Product(step, dtype, real_part), aligned, chunks, fan_in).array())
    return result if wanted is None else result.rechunk(tuple(wanted), method="tasks")


class StepGraph:
    def __init__(
        self,
        product: Product,
        operands: Sequence[Any],
        chunks: Mapping[int, Chunks],
        fan_in: int | None,
    ) -> None:
        self.product, self.operands, self.chunks = product, operands, chunks
        self.inputs, self.output = product.step.inputs, product.step.output
        self.kept = unique(self.output)
        self.summed = unique(x for term in self.inputs for x in term if x not in self.output)
        # A task takes inputs of about twice the size of its result, or one set if they are larger.
        read = sum(block_size(term, chunks) for term in self.inputs)
        written = block_size(self.output, chunks)
        self.run_length = -(-2 * written // read)
        most = MOST_ADDED_AT_ONCE if fan_in is None else fan_in - 1  # beside the total so far
        self.added_at_once = min(max(read // written // 2, 1), most)
        names = [x.name for x in operands]
        token = tokenize(tuple(product.step), product.dtype, names, chunks, self.added_at_once)
        self.name, self.products, self.sums = (
            f"tensorops-{kind}-{token}" for kind in ("einsum", "product", "sum")
        )
        self.runs = self.list_runs()

    def places(self, labels: Sequence[int]) -> Iterator[Place]:
        for numbers in itertools.product(*(range(len(self.chunks[x])) for x in labels)):
            yield dict(zip(labels, numbers, strict=True))

    def list_runs(self) -> list[list[Place]]:
        places = list(self.places(self.summed))
        return [places[at : at + self.run_length] for at in range(0, len(places), self.run_length)]

    def product_key(self, place: Place, run: Sequence[Place]) -> tuple[Any, ...]:
        return (self.products, *place.values(), *run[0].values())

    def product_layer(self) -> Mapping[Any, Any]:
        present = {label for term in self.inputs for label in term}
        if len(self.runs[0]) == 1 and present.issuperset(self.kept):
            # The same tasks in a form that lets Dask fuse them with those that load their blocks.
            pairs = [(x.name, term) for x, term in zip(self.operands, self.inputs, strict=True)]
            return blockwise(
                self.product,
                self.products,
                self.kept + self.summed,
                *itertools.chain(*pairs),
                numblocks={x.name: x.numblocks for x in self.operands},
            )
        tasks = (
            self.product_task(place, run) for place in self.places(self.kept) for run in self.runs
        )
        return {task.key: task for task in tasks}

    def product_task(self, place: Place, run: Sequence[Place]) -> Task:
        blocks = [
            TaskRef((operand.name, *((place | along)[label] for label in term)))
            for along in run
            for operand, term in zip(self.operands, self.inputs, strict=True)
        ]
        sizes = {label: self.chunks[label][number] for label, number in place.items()}
        return Task(self.product_key(place, run), self.product, *blocks, sizes=sizes)

    def block_tasks(self, index: tuple[int, ...]) -> Iterator[Task | Alias]:
        """The tasks that turn partial sums into one block of the result."""
        key: tuple[Any, ...] = (self.name, *index)
        place = dict(zip(self.output, index, strict=True))
        if index != tuple(place[label] for label in self.output):  # off the diagonal
            shape = tuple(self.chunks[x][n] for x, n in zip(self.output, index, strict=True))
            yield Task(key, np.zeros, shape, self.product.dtype)
            return
        total, *partials = (self.product_key(place, run) for run in self.runs)
        if not partials:
            yield Alias(key, total)
        for at in range(0, len(partials), self.added_at_once):
            end = at + self.added_at_once
            terms = map(TaskRef, (total, *partials[at:end]))
            total = key if end >= len(partials) else (self.sums, *index, at)
            yield Task(total, add_partial_sums, *terms)

    def array(self) -> GraphArray:
        chunks = tuple(self.chunks[label] for label in self.output)
        indices = itertools.product(*(range(len(lengths)) for lengths in chunks))
        sums = {task.key: task for index in indices for task in self.block_tasks(index)}
        graph = HighLevelGraph.from_collections(self.products, self.product_layer(), self.operands)
        graph = HighLevelGraph(
            {**graph.layers, self.name: sums}, {**graph.dependencies, self.name: {self.products}}
        )
        meta = np.empty((0,) * len(chunks), self.product.dtype)
        return GraphArray(graph, self.name, chunks, meta=meta)
