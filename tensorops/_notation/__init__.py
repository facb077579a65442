"""Index notation: subscripts → network → path → steps → a program for the compiled executor."""

from tensorops._ext import einsum as _entry_points
from tensorops._notation import calls, subscripts

# The compiled entry points sit below this package, and call up only when their caches miss.
_entry_points.install_planner(
    read_call=subscripts.read_call,
    read_subscripts=subscripts.read_subscripts,
    single_step=calls.single_step,
    plan_call=calls.plan_call,
)
