from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

_Observer: TypeAlias = Callable[[np.ndarray], object]

def dispatch(
    function: Callable[..., Any],
    candidates: Iterable[object],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any: ...
def set_write_observer(observer: _Observer | None) -> _Observer | None: ...
