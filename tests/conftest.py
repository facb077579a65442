import sys
from pathlib import Path

# `benchmarks` is not installed. It goes last, so that an installed tensorops beats the checkout's.
sys.path.append(str(Path(__file__).parents[1]))
