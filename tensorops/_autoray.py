"""Make `backend="tensorops"` complete in autoray, without importing it or exporting NumPy's names.

autoray looks a function up on our package and, if it is missing there, on the backend
"tensorops[alt]". That first miss is the moment to point the second at NumPy.
"""

import sys
from typing import Any, NoReturn

numpy_namespace: Any = None


def missing_attribute(name: str) -> NoReturn:
    """The package's `__getattr__`."""
    global numpy_namespace
    autoray: Any = sys.modules.get("autoray")
    if numpy_namespace is None and hasattr(autoray, "get_namespace"):
        autoray.autoray.register_module_alias("tensorops[alt]", f"{__name__}.numpy_namespace")
        # Through autoray rather than NumPy itself, to keep its translations (a thin `linalg.svd`).
        numpy_namespace = autoray.get_namespace("numpy")
    raise AttributeError(f"module 'tensorops' has no attribute {name!r}")
