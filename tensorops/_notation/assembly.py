"""Turn steps into a program for the compiled executor: dtypes, lifetimes and places in memory."""

import bisect
import functools
import math
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tensorops._ext.program import Program, refuse_intermediate
from tensorops._notation.dtypes import intermediate_dtype
from tensorops._notation.network import Labels, Network, Shape
from tensorops._notation.steps import Step

_ALIGNMENT = 64


class Instruction(NamedTuple):
    """A step as `Program` reads it."""

    operands: tuple[int, ...]
    labels: tuple[Labels, ...]  # of each operand, then of the result, numbered from 0
    conj: tuple[bool, ...]
    last_use: tuple[bool, ...]
    shape: Shape
    dtype: np.dtype
    is_result: bool
    offset: int  # in a workspace, or -1 for an array that is always new

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def list_instructions(
    network: Network,
    steps: Sequence[Step],
    input_dtypes: Sequence[np.dtype],
    dtype: np.dtype,
    results: Mapping[int, np.dtype],
    conjugated: Collection[int] = (),
    kept: Collection[int] = (),
) -> list[Instruction]:
    """Compute in `dtype`. `results` gives the values that the user gets, with their dtypes.

    `conjugated` values are conjugated when read, and `kept` ones outlive the program.
    """
    first = len(input_dtypes)
    dtypes = list(input_dtypes)
    last_reader = {value: at for at, step in enumerate(steps) for value in step.operands}
    arena = _Arena()
    instructions = []
    for at, step in enumerate(steps):
        value = first + at
        usual = intermediate_dtype(dtype, [dtypes[i] for i in step.operands])
        dtypes.append(results.get(value, usual))
        numbers: dict[int, int] = {}
        instruction = Instruction(
            step.operands,
            tuple(
                tuple([numbers.setdefault(label, len(numbers)) for label in term])
                for term in (*step.inputs, step.output)
            ),
            tuple(i in conjugated for i in step.operands),
            tuple(i >= first and last_reader[i] == at and i not in kept for i in step.operands),
            network.shape(step.output),
            dtypes[value],
            is_result=value in results,
            offset=-1,
        )
        if value not in results and not dtypes[value].hasobject:
            instruction = instruction._replace(offset=arena.take(value, instruction.nbytes))
        for operand, is_last in zip(step.operands, instruction.last_use, strict=True):
            if is_last:
                arena.release(operand)
        instructions.append(instruction)
    return instructions


def workspace_bytes(instructions: Sequence[Instruction]) -> int:
    return max((x.offset + x.nbytes for x in instructions if x.offset >= 0), default=0)


def assemble(
    caller: str,
    instructions: Sequence[Instruction],
    *,
    fortran: bool = False,
    real_part: bool = False,
) -> Program:
    """The program, unless an intermediate is sure not to fit. `fortran` is a new result's order."""
    intermediates = [x for x in instructions if not x.is_result]
    largest = max(intermediates, key=lambda x: x.nbytes, default=None)
    if largest is not None:
        check_intermediate(caller, largest.shape, largest.dtype)
    return Program(caller, instructions, workspace_bytes(instructions), fortran, real_part)


def check_intermediate(caller: str, shape: Shape, dtype: np.dtype) -> None:
    # Systems that overcommit would grant the memory, and kill the process when it is used.
    if math.prod(shape) * dtype.itemsize > _physical_memory():
        refuse_intermediate(caller, shape, dtype)


@functools.cache
def _physical_memory() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return sys.maxsize


class _Arena:
    """Hands out the first gap that is large enough."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, int]] = []  # start and end, in ascending order
        self._owners: dict[int, tuple[int, int]] = {}

    def take(self, value: int, nbytes: int) -> int:
        nbytes += -nbytes % _ALIGNMENT
        offset = 0
        for start, end in self._blocks:
            if start - offset >= nbytes:
                break
            offset = end
        self._owners[value] = offset, offset + nbytes
        bisect.insort(self._blocks, self._owners[value])
        return offset

    def release(self, value: int) -> None:
        if value in self._owners:
            self._blocks.remove(self._owners.pop(value))
