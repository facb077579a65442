"""Print groups of requirements from pyproject.toml.

A group is `build`; `packaging`, which adds the tools that make an sdist and repair a wheel;
`oldest`, the package's own at their lower bounds; or those with an extra's.
"""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
own = settings["project"]["dependencies"]
groups = {
    "build": settings["build-system"]["requires"],
    "packaging": [*settings["build-system"]["requires"], "build>=1.4", "auditwheel>=6.8"],
    "oldest": [requirement.replace(">=", "==") for requirement in own],
    **{name: own + extra for name, extra in settings["project"]["optional-dependencies"].items()},
}
for group in sys.argv[1:]:
    print(*groups[group], sep="\n")
