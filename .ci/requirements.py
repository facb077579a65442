"""Print requirements from pyproject.toml: `build`, or the package's own and those of an extra."""

import sys
import tomllib
from pathlib import Path

(group,) = sys.argv[1:]
settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
if group == "build":
    print(*settings["build-system"]["requires"], sep="\n")
else:
    project = settings["project"]
    print(*project["dependencies"], *project["optional-dependencies"][group], sep="\n")
