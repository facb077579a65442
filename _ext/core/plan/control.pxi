# Python's handles on the planner.

from tensorops._ext import fitted


def get_autotune() -> bool:
    return current_machine().autotune


def set_autotune(bint enabled) -> None:
    cdef Machine machine = current_machine()
    if enabled != machine.autotune:
        machine.autotune = enabled
        change_machine(&machine)


def suspend_tuning(bint suspended) -> bool:
    """While set, this thread takes the planner's own choices. Returns the old value."""
    global tuning_is_suspended
    previous, tuning_is_suspended = tuning_is_suspended, suspended
    return previous


def force_strategy(strategy: str | None) -> None:
    """For tests and benchmarks: use this strategy wherever it applies. None undoes it."""
    cdef Machine machine = current_machine()
    machine.strategy = -1 if strategy is None else STRATEGIES.index(strategy)
    change_machine(&machine)


def set_weights(weights: dict[str, float]) -> None:
    """For fitting them. No other thread may be planning."""
    global w
    cdef Machine machine = current_machine()
    w = weights
    change_machine(&machine)


cdef str strategy_name(Strategy strategy):
    letters = "".join([letter for i, letter in enumerate("abc") if strategy.packed >> i & 1])
    words = (
        TRAITS[strategy.method].method.decode(), "swap" * strategy.swap,
        letters and f"pack_{letters}", "stream" * strategy.stream,
    )
    return "+".join(filter(None, words))


list_strategies()
STRATEGIES = tuple([strategy_name(strategies[i]) for i in range(strategy_count)])
w = fitted.WEIGHTS
