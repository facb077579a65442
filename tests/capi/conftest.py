import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from compiled_caller import Api

import tensorops


@pytest.fixture(scope="session")
def outside(tmp_path_factory):
    """The folder in which the package `outside/` has been built against the tensorops in use."""
    folder = tmp_path_factory.mktemp("capi") / "outside"
    shutil.copytree(Path(__file__).with_name("outside"), folder)
    # Cython looks for capi.pxd along sys.path, where an editable install does not put it.
    variables = {"PYTHONPATH": str(Path(tensorops.__file__).parents[1]), "CFLAGS": "-O0 -g0"}
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    built = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stdout + built.stderr
    return folder


def load(folder, name):
    spec = importlib.util.spec_from_file_location(name, next(folder.glob(f"{name}.*.so")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def api(outside):
    return Api(load(outside, "from_c").__file__)


@pytest.fixture(scope="session")
def from_cython(outside):
    return load(outside, "from_cython")
