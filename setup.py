"""Build the top-level ``_ext/`` as the package ``tensorops._ext``."""

import os
import shutil
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCES = Path("_ext")
BUILD = Path("build")
JOBS = min(os.cpu_count() or 1, 8)

HEADERS = sorted(SOURCES.glob("c/*.h"))
# The C files that are linked into a module, by the module's name.
C_SOURCES = {
    "runtime": [SOURCES / "c/variants.c", *sorted(SOURCES.glob("c/variants/*.c"))],
    "driver": [SOURCES / "c/pool.c"],
}

# The kernels pick their instruction sets themselves, so there is no -march here. Vectorising
# straight-line code would only move their address arithmetic into the vector registers.
FLAGS = ["-O2", "-g0", "-ffp-contract=fast", "-ftree-vectorize", "-fno-tree-slp-vectorize"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    # Annotations document; they must not turn into exact-type checks on users' arguments.
    "annotation_typing": False,
}


def stage_declarations() -> str:
    """Cython resolves ``cimport`` by folder, so lay the .pxd files out as they are imported."""
    root = BUILD / "pxd"
    package = root / "tensorops" / "_ext"
    shutil.rmtree(root, ignore_errors=True)
    package.mkdir(parents=True)
    for folder in (package, package.parent):
        (folder / "__init__.py").touch()
    for declaration in SOURCES.glob("*.pxd"):
        shutil.copy2(declaration, package)
    return str(root)


def extension(source: Path) -> Extension:
    return Extension(
        f"tensorops._ext.{source.stem}",
        [str(source), *map(str, C_SOURCES.get(source.stem, []))],
        depends=[str(header) for header in HEADERS] if source.stem in C_SOURCES else [],
        libraries=["m", "pthread"] if source.stem in C_SOURCES else [],
        include_dirs=[numpy.get_include(), str(SOURCES / "c")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS,
    )


setup(
    packages=[*find_packages(include=["tensorops*"], exclude=["*._ext*"]), "tensorops._ext"],
    package_dir={"tensorops": "tensorops", "tensorops._ext": str(SOURCES)},
    package_data={"tensorops": ["py.typed"], "tensorops._ext": ["*.pyi"]},
    include_package_data=False,
    ext_modules=cythonize(
        [extension(source) for source in sorted(SOURCES.glob("*.pyx"))],
        include_path=[stage_declarations()],
        build_dir=str(BUILD / "cython"),
        compiler_directives=DIRECTIVES,
    ),
    options={"build_ext": {"parallel": JOBS}},
)
