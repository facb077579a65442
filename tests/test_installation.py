import shutil
import subprocess
import sys

import tensorops


def test_an_unbuilt_checkout_names_the_cause_and_the_cure(tmp_path):
    (tmp_path / "tensorops").mkdir()
    shutil.copy(tensorops.__file__, tmp_path / "tensorops")
    command = [sys.executable, "-ES", "-c", "import tensorops"]
    complaint = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "No module named 'tensorops._ext'" in complaint
    assert f"sources in {tmp_path}" in complaint and "pip install -e" in complaint
