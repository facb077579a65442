# Tell the levels of an operation that is not an update. Its `rule` is a
# `tensorops._autodiff.registry.Rule`.


def apply_rule(rule, inputs, outputs) -> None:
    """Tell each level, outermost first, how the adopted `outputs` came from `inputs`.

    Either list may hold constants too.
    """
    tell_levels(level_of(outputs), rule, list(inputs), list(outputs))


cdef int tell_levels(Tracker level, rule, list inputs, list outputs) except -1:
    if level is None:
        return 0
    if level.below is not None:
        tell_levels(
            level.below, rule, [level.unwrap(x) for x in inputs], [level.unwrap(x) for x in outputs]
        )
    return level.note_rule(rule, inputs, outputs, False)


def write_by_rule(rule, inputs, Value target not None, compute) -> None:
    """Change a tracked array in place, by `compute(array, *inputs)` on plain arrays.

    The rule's one output is the target as it was before. `pull` turns its cotangent, in place,
    into that of the old value, and `push` turns its tangent into that of the new one. Inputs that
    overlap the target are copied first. Check everything beforehand: a failure spoils the tape.
    """
    cdef Level level = level_of((target, *inputs))
    check_can_hold(rule.name, as_target(rule.name, "the target", target), level)
    inputs = [private_copy(x) if overlaps(x, target) else x for x in inputs]
    announce_write(target, level)
    write_at(level, rule, inputs, target, compute)


cdef int write_at(Tracker level, rule, list inputs, target, compute) except -1:
    if level is None:
        compute(target, *inputs)
        return 0
    try:
        level.note_rule(rule, inputs, [target], True)
        write_at(
            level.below, rule, [level.unwrap(x) for x in inputs], level.unwrap(target), compute
        )
        level.end_write(target)
    except BaseException:
        level.is_broken = True
        raise
    return 0
