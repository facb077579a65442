from collections.abc import Sequence
from typing import Any

from tensorops._ext.tape import Tape, Value

def read_call(
    caller: str, subscripts: Any, operands: Sequence[Any], out: Any, options: dict[str, Any]
) -> tuple[list[Any], Any, Any, tuple[Any, ...], bytes | None]: ...
def run_steps(
    tape: Tape, caller: str, steps: list[Any], values: list[Any], out: Any, alpha: Any, beta: Any
) -> Value: ...
