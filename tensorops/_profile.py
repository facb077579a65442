"""A table of the updates that a thread makes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from opt_einsum import get_symbol

from tensorops._ext import calls

__all__ = ["profile"]

_HEADER = ("seconds", "share", "calls", "GFLOP/s", "copied bytes", "route", "subscripts", "shapes")
_NUMBERS = _HEADER.index("route")  # the columns before it are aligned on the right


class Row(NamedTuple):
    """The totals of all updates with one set of subscripts, shapes and route."""

    subscripts: str
    shapes: tuple[tuple[int, ...], ...]
    route: str
    calls: int
    seconds: float
    flops: int
    copied_bytes: int


class profile:
    """A context manager that times every update that this thread makes inside it.

    An update is one step of one or two operands, whichever call, pullback or adapter it comes
    from. Profiles may nest, and each sees all that happens inside it. While none is running they
    cost nothing. Printing one gives a table of its rows.

    Returns
    -------
    profile
        The ``with`` statement gives the profile itself.

    Attributes
    ----------
    rows : list of named tuples
        One for each distinct `subscripts`, `shapes` and `route`, costliest first. Labels are
        renamed a, b, c and so on as they appear; `shapes` has one shape for each term, the
        output's last; and `route` is as in `explain`. The other fields are totals: `calls`,
        `seconds`, `flops`, and the `copied_bytes` of inputs that the output overlapped.

    Examples
    --------
    >>> import numpy as np, tensorops
    >>> A = np.ones((3, 4))
    >>> with tensorops.profile() as p:
    ...     for _ in range(5):
    ...         G = tensorops.einsum("ij,kj->ik", A, A)
    >>> [(row.subscripts, row.shapes, row.calls, row.flops) for row in p.rows]
    [('ab,cb->ac', ((3, 4), (3, 4), (3, 3)), 5, 360)]
    """

    def __init__(self) -> None:
        self._tally = calls.Tally()

    def __enter__(self) -> Self:
        self._tally.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._tally.stop()

    @property
    def rows(self) -> list[Row]:
        merged: dict[tuple[object, ...], Row] = {}
        for (labels, shapes, route), totals in self._tally.totals.copy().items():
            row = Row(_spell(labels), shapes, route, *totals)
            if earlier := merged.get(row[:3]):
                row = Row._make([*row[:3], *map(sum, zip(row[3:], earlier[3:], strict=True))])
            merged[row[:3]] = row
        return sorted(merged.values(), key=lambda row: -row.seconds)

    def __repr__(self) -> str:
        rows = self.rows
        total = sum(row.seconds for row in rows)
        lines = [_HEADER, *(_cells(row, total) for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join(
                cell.rjust(width) if at < _NUMBERS else cell.ljust(width)
                for at, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        ]
        count = sum(row.calls for row in rows)
        return "\n".join([*table, f"{count} update{'s' * (count != 1)} in {total:.6f} seconds"])


def _spell(labels: Sequence[Sequence[int]]) -> str:
    order = dict.fromkeys(label for term in labels for label in term)
    letters = {label: get_symbol(at) for at, label in enumerate(order)}
    *inputs, output = ("".join(letters[label] for label in term) for term in labels)
    return f"{','.join(inputs)}->{output}"


def _cells(row: Row, total: float) -> tuple[str, ...]:
    *inputs, output = ("×".join(map(str, shape)) or "()" for shape in row.shapes)
    return (
        f"{row.seconds:.6f}",
        f"{row.seconds / total:.0%}" if total else "-",
        str(row.calls),
        f"{1e-9 * row.flops / row.seconds:.2f}" if row.flops and row.seconds else "-",
        str(row.copied_bytes),
        row.route,
        row.subscripts,
        f"{', '.join(inputs)} -> {output}",
    )
