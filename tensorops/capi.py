"""The C API. Cython takes its names from here with `cimport`; see docs/libraries.md."""

from tensorops._ext import core as _core

__all__: list[str] = []

# Compiled modules look for this name, whichever release's tensorops.h they were built with.
_table = _core.API_TABLE
