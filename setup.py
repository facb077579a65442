"""Build the top-level ``_ext/`` as the package ``tensorops._ext``.

With TENSOROPS_SANITIZE=1 the build has AddressSanitizer, UBSan and Cython's bounds checks.
"""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

SANITIZE = os.environ.get("TENSOROPS_SANITIZE") == "1"
SOURCES = Path("_ext")
BUILD = Path("build/sanitize" if SANITIZE else "build")
JOBS = min(os.cpu_count() or 1, 8)

C_FOLDERS = [SOURCES / name for name in ("kernels", "platform", "tape")]
C_FOLDERS.append(Path("tensorops/include"))
HEADERS = sorted(header for folder in C_FOLDERS for header in folder.rglob("*.h"))
# The C files that are linked into a module, by the module's name.
C_SOURCES = {"core": sorted([*SOURCES.glob("kernels/variants/*.c"), *SOURCES.glob("platform/*.c")])}

# The kernels pick their instruction sets themselves, so there is no -march here. Vectorising
# straight-line code would only move their address arithmetic into the vector registers.
FLAGS = ["-O2", "-g0", "-ffp-contract=fast", "-ftree-vectorize", "-fno-tree-slp-vectorize"]
FLAGS += ["-fvisibility=hidden", "-fno-plt"]
# Some Pythons ask for link-time optimisation, which compiles everything again, on one core.
FLAGS += ["-fno-lto"]
LINK_FLAGS = []
if SANITIZE:
    LINK_FLAGS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    # Python's own flags make signed overflow wrap, which would hide it from UBSan.
    FLAGS = ["-Og", "-g1", "-fno-wrapv", "-fno-omit-frame-pointer", *LINK_FLAGS]

MACROS = [
    ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
    # Otherwise Cython tells frames apart by their line alone, and mixes up the included files.
    ("CYTHON_CLINE_IN_TRACEBACK", "1"),
]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "nonecheck": SANITIZE,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
    # Annotations document; they must not turn into exact-type checks on users' arguments.
    "annotation_typing": False,
}


class BuildExtensions(build_ext):
    """Runs Cython, which an sdist and the metadata do without, and compiles all files at once."""

    # An editable build reads its options again, under this name or else the class's.
    command_name = "build_ext"

    def translate(self) -> None:
        in_c = cythonize(
            self.extensions,
            include_path=[stage_declarations()],
            build_dir=str(BUILD / "cython"),
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
            quiet=True,
            c_line_in_traceback=True,
        )
        for module, translated in zip(self.extensions, in_c, strict=True):
            module.sources = translated.sources

    def build_extensions(self) -> None:
        self.translate()
        # Setuptools compiles modules side by side, but the files of one module in turn.
        compile_in_turn = self.compiler.compile
        with ThreadPoolExecutor(JOBS) as pool:

            def compile_at_once(sources: list[str], **options: object) -> list[str]:
                compiled = pool.map(lambda source: compile_in_turn([source], **options), sources)
                return [name for (name,) in compiled]

            self.compiler.compile = compile_at_once
            super().build_extensions()


def blas_integer() -> str:
    """Declare BLAS's integer. SciPy names it from 1.18 on, where it may have 64 bits."""
    declarations = Path(find_spec("scipy").origin).parent / "linalg/cython_blas.pxd"
    if " blas_int\n" in declarations.read_text(encoding="utf-8"):
        return "from scipy.linalg.cython_blas cimport blas_int\n"
    return "ctypedef int blas_int\n"


def stage_declarations() -> str:
    """Cython resolves ``cimport`` by folder, so lay the .pxd files out as they are imported."""
    root = BUILD / "pxd"
    package = root / "tensorops" / "_ext"
    shutil.rmtree(root / "tensorops", ignore_errors=True)
    package.mkdir(parents=True)
    for folder in (package, package.parent):
        (folder / "__init__.py").touch()
    for declaration in SOURCES.glob("*.pxd"):
        shutil.copy2(declaration, package)
    integer = root / "blas_integer.pxi"
    if not integer.exists() or integer.read_text() != blas_integer():
        integer.write_text(blas_integer())
    return str(root)


def extension(source: Path) -> Extension:
    return Extension(
        f"tensorops._ext.{source.stem}",
        [str(source), *map(str, C_SOURCES.get(source.stem, []))],
        depends=[str(header) for header in HEADERS],
        libraries=["m", "pthread"] if source.stem in C_SOURCES else [],
        include_dirs=[numpy.get_include(), *map(str, C_FOLDERS)],
        define_macros=MACROS,
        extra_compile_args=FLAGS,
        extra_link_args=LINK_FLAGS,
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    modules = sorted(SOURCES.glob("*.pyx"), key=lambda path: (path.stem not in C_SOURCES, path))
    setup(
        packages=[*find_packages(include=["tensorops*"], exclude=["*._ext*"]), "tensorops._ext"],
        package_dir={"tensorops": "tensorops", "tensorops._ext": str(SOURCES)},
        package_data={
            "tensorops": ["py.typed", "capi.pxd", "include/*.h"],
            "tensorops._ext": ["*.pyi"],
        },
        include_package_data=False,
        ext_modules=[extension(source) for source in modules],
        cmdclass={"build_ext": BuildExtensions},
        options={"build_ext": {"parallel": JOBS}},
    )
