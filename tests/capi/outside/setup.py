"""A package that depends on tensorops, as a library's author would write it."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import tensorops

options = {"include_dirs": [tensorops.get_include()]}
strict = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
setup(
    name="outside",
    ext_modules=[
        Extension("from_c", ["from_c.c", "forward.c"], extra_compile_args=strict, **options),
        *cythonize([Extension("from_cython", ["from_cython.pyx"], **options)]),
    ],
)
