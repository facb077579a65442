"""What a measurement ran on."""

import contextlib
import io
import os
import platform
import re
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401 (loads the BLAS that threadpoolctl is asked about)
from threadpoolctl import threadpool_info

import tensorops

PACKAGES = ("numpy", "scipy", "opt_einsum", "torch", "pytblis", "jax")


def describe_machine() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "tensorops": tensorops.__version__}
    for package in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    with contextlib.redirect_stdout(io.StringIO()) as config:
        tensorops.show_config()
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "cpu": f"{cpu_name()}, {os.cpu_count()} cores",
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
        "blas": sorted(
            f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')} kernels)"
            for pool in threadpool_info()
            if pool["user_api"] == "blas"
        ),
        "tensorops": config.getvalue().splitlines(),
    }


def cpu_name() -> str:
    """With the family and model numbers, as a virtual machine's CPU may have a vague name."""
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", info.read_text() if info.exists() else ""))
    if not {"model name", "cpu family", "model"} <= fields.keys():
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
