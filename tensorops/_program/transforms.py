"""Programs from programs. Each takes one whose steps form a tree, with one result at its root."""

from collections.abc import Mapping, Sequence

import numpy as np

from tensorops._program.builder import Builder, intermediate_dtype
from tensorops._program.form import Labels, Mode, Program, Step, replaced, unique


def sliced(program: Program, slices: tuple[tuple[int, int], ...]) -> Program:
    """Take each of these labels so many indices at a time."""
    single = {label for label, width in slices if width == 1}
    labels = list(program.labels)
    for value in program.intermediates():
        labels[value] = tuple([x for x in labels[value] if x not in single])
    return program._replace(labels=tuple(labels), slices=slices)


def transposed(program: Program, wanted: Sequence[int], dy_labels: Labels) -> Program:
    """The pullback, whose results are the gradients of the `wanted` values.

    It is given all of the program's values, with the cotangent dy in the place of the result.
    `dy_labels` are those along which dy varies.
    """
    (y,) = program.results
    labels = replaced(program.labels, y, dy_labels)
    builder = Builder(program.sizes, labels, program.dtypes, program.dtypes[y])
    active = set(wanted)
    for step in program.steps:
        if active.intersection(step.sources):
            active.add(step.target)
    cotangents = {y: y}
    for step in reversed(program.steps):
        for i, source in enumerate(step.sources):
            if source in active:
                backward = program.signature(step).transposed(i)
                sources = replaced(step.sources, i, cotangents[step.target])
                output = backward.output
                if source >= program.given:  # what does not vary stays unstored
                    varying = {label for value in sources for label in builder.labels[value]}
                    output = unique(label for label in output if label in varying)
                target = builder.new_value(output, program.dtypes[source])
                cotangents[source] = builder.contract(sources, target, backward.conj)
    gradients: dict[int, None] = {}
    for value in wanted:
        gradient = cotangents[value]
        if gradient in gradients:  # one that is asked for twice is copied
            copy = builder.new_value(program.labels[value], program.dtypes[value])
            gradient = builder.contract((gradient,), copy, (False,))
        gradients[gradient] = None
    return builder.finish(gradients, real_part=True)


def sliced_pullback(program: Program, wanted: Sequence[int]) -> Program:
    """A pullback in the same slices, which makes the intermediates of each slice again.

    It is given the operands, the cotangent dy, and an array for each of the distinct `wanted`
    operands, to which it adds that operand's gradient.
    """
    (y,) = program.results
    backward = transposed(
        program._replace(sizes=tuple(program.slice_sizes())), wanted, program.labels[y]
    )
    steps = [
        step._replace(mode=Mode.ADD) if step.target in backward.results else step
        for step in backward.steps
    ]
    needed = {source for step in steps for source in step.sources} - {y}
    forward = []
    for step in reversed(program.steps):
        if step.target in needed:
            needed.update(step.sources)
            forward.append(step)
    given = [*(value for value in range(program.given) if value != y), y, *backward.results]
    whole = backward._replace(sizes=program.sizes, steps=(*reversed(forward), *steps))
    return _with_given(whole, given)._replace(slices=program.slices)


def _with_given(program: Program, given: Sequence[int]) -> Program:
    """Number the values again, with these first. Those that no step uses are dropped."""
    order = unique([*given, *(step.target for step in program.steps)])
    number = {value: at for at, value in enumerate(order)}
    steps = [
        Step(tuple([number[x] for x in step.sources]), number[step.target], step.conj, step.mode)
        for step in program.steps
    ]
    return program._replace(
        labels=tuple([program.labels[value] for value in order]),
        dtypes=tuple([program.dtypes[value] for value in order]),
        given=len(given),
        steps=tuple(steps),
        results=tuple([number[value] for value in program.results]),
    )


def tangent(program: Program, varied: Mapping[int, np.dtype], dtype: np.dtype) -> Program:
    """The result and its derivative, of `dtype`, by the product rule.

    It is given the program's own values, and then a tangent for each of the `varied` ones, which
    map to their tangents' dtypes.
    """
    (y,), given = program.results, range(program.given)
    labels = [program.labels[value] for value in (*given, *varied)]
    dtypes = [*program.dtypes[: program.given], *varied.values()]
    builder = Builder(program.sizes, labels, dtypes, dtype)
    values = {value: value for value in given}
    tangents = {value: at for at, value in enumerate(varied, program.given)}
    for step in program.steps:
        made, sources = step.target, tuple([values[source] for source in step.sources])
        values[made] = builder.new_value(program.labels[made], program.dtypes[made])
        builder.steps.append(Step(sources, values[made], step.conj, Mode.SET))
        for i, source in enumerate(step.sources):
            if source in tangents:
                mode = Mode.ADD if made in tangents else Mode.SET
                if mode is Mode.SET:
                    wide = dtype if made == y else intermediate_dtype(dtype, [dtype])
                    tangents[made] = builder.new_value(program.labels[made], wide)
                factors = replaced(sources, i, tangents[source])
                builder.steps.append(Step(factors, tangents[made], step.conj, mode))
    results = [values[y], *([tangents[y]] if varied else [])]
    return builder.finish(results)._replace(slices=program.slices)
