import os
import shutil
import subprocess
import sys
from pathlib import Path

from doc_pages import ROOT


def test_results_have_real_types_under_strict_mypy(tmp_path):
    # The package as a wheel lays it out, since mypy cannot follow an editable install.
    skipped = shutil.ignore_patterns("_ext", "*.so", "__pycache__")
    shutil.copytree(ROOT / "tensorops", tmp_path / "tensorops", ignore=skipped)
    shutil.copytree(ROOT / "_ext", tmp_path / "tensorops/_ext", ignore=skipped)
    program = shutil.copy(Path(__file__).with_name("typed_program.py"), tmp_path)
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={os.devnull}"]
    command = [sys.executable, "-P", "-m", "mypy", *options, program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
