"""Arguments that have both the host's name and NumPy's."""

from typing import Any


def either(caller: str, default: Any, **names: Any) -> Any:
    """The value of whichever name is not None."""
    given = [value for value in names.values() if value is not None]
    if len(given) > 1:
        raise TypeError(f"{caller}: {' and '.join(names)} are the same argument; give only one")
    return given[0] if given else default
