"""asv benchmarks: the time and the added memory of a call on every case, commit by commit."""

import math

import tensorops
from benchmarks.harness import ours
from benchmarks.harness.case import Case
from benchmarks.harness.measure import PeakMemory
from benchmarks.harness.suites import large_cases, stored_cases
from benchmarks.harness.svd_loop import gate_and_split

THREADS = [1, 2]


class _Cases:
    """asv passes over a class whose name starts with an underscore."""

    cases: dict[str, Case]
    params: tuple[list[str], list[int]]
    param_names = ("case", "threads")
    repeat = (3, 10, 2.0)  # at least, at most, and the seconds to stop after
    rounds = 1

    def __init_subclass__(cls, cases: list[Case]) -> None:
        cls.cases = {case.name: case for case in cases}
        cls.params = list(cls.cases), THREADS

    def setup(self, name: str, threads: int) -> None:
        tensorops.set_num_threads(threads)
        case = self.cases[name]
        (self.call,) = ours.ways(case, case.operands(), case.initial_output()).values()

    def time_call(self, name: str, threads: int) -> None:
        self.call()

    def track_added_memory(self, name: str, threads: int) -> float:
        """asv's own `peakmem` would count the operands, which dwarf what a call adds."""
        memory = PeakMemory()
        self.call()
        added = memory.extra_bytes()
        return math.nan if added is None else added

    track_added_memory.unit = "bytes"  # type: ignore[attr-defined]


class Contract(_Cases, cases=stored_cases("contract")):
    """tensorcontract_ on the TCCG contractions."""


class Applications(_Cases, cases=stored_cases("applications")):
    """tensorcontract_ on contractions recorded from applications."""


class Permute(_Cases, cases=stored_cases("permute")):
    """tensoradd_ with β = 0."""


class Trace(_Cases, cases=stored_cases("trace")):
    """tensortrace_."""


class Small(_Cases, cases=stored_cases("small")):
    """The primitives' cost per call."""


class Batched(_Cases, cases=stored_cases("batched")):
    """einsum with batch and elementwise indices."""


class SmallEinsum(_Cases, cases=stored_cases("small-einsum")):
    """einsum's cost per call."""


class Networks(_Cases, cases=stored_cases("networks")):
    """Prebuilt expressions of many operands."""


class NetworkGradients(_Cases, cases=stored_cases("networks-grad")):
    """The value and every gradient, by einsum_vjp."""


class Products(_Cases, cases=stored_cases("products")):
    """Plain matrix products, with sides from 1 to 20,000."""


class RandomContractions(_Cases, cases=stored_cases("random")):
    """Up to 20 axes, with batch labels and 0-d operands."""


class Sums(_Cases, cases=stored_cases("sums")):
    """An array summed over some axes, alone or times another."""


class SymmetricProducts(_Cases, cases=stored_cases("symmetric")):
    """XᵀX and XXᵀ."""


class Integers(_Cases, cases=stored_cases("integers")):
    """Sums and products of integers, and operands of two dtypes."""


class Large(_Cases, cases=large_cases(500)):
    """The primitives on operands of 500 MiB."""


class SvdLoop:
    """Contractions that alternate with np.linalg.svd."""

    params = (32, 128, 256)
    param_names = ("bond",)

    def setup(self, bond: int) -> None:
        self.step = gate_and_split("tensorops", bond)

    def time_step(self, bond: int) -> None:
        self.step()
