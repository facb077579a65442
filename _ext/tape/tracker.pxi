# What both modes of differentiation do alike: make tracked values, and tell theirs from others.

cdef extern from *:
    """
    #define forget_sequence_item(cls) (((PyTypeObject *)(cls))->tp_as_sequence->sq_item = NULL)
    """
    void forget_sequence_item(object cls)


def not_a_sequence(type cls not None):
    """Decorate a Python class with `__getitem__` so that C code does not take it for a sequence.

    In `plain[0] = tracked`, NumPy would replace our TypeError with a ValueError about sequences.
    """
    forget_sequence_item(cls)
    return cls


cdef class Tracker(Level):
    """A level above the one that is running when it is made."""

    cdef type value_type

    def __cinit__(self, str caller, type value_type, *args):
        self.caller, self.value_type, self.below = caller, value_type, innermost_level()
        self.depth = 0 if self.below is None else self.below.depth + 1

    cdef Value wrap(self, object primal, Buffer buffer, cnp.ndarray outline):
        cdef Value value = Value.__new__(self.value_type)
        cdef Slot slot = Slot.__new__(Slot)
        value._array, value._primal, value.level, value.slot = array_of(primal), primal, self, slot
        slot.buffer, slot.outline = buffer, outline
        slot.whole = outline is buffer.outline or has_every_element(outline, buffer.outline)
        return value

    cdef Value track(self, object primal, Buffer buffer):
        """`primal` is a value of the level below."""
        cdef cnp.ndarray data = array_of(primal)
        if not (cnp.PyArray_ISFLOAT(data) or cnp.PyArray_ISCOMPLEX(data)):
            raise TypeError(
                f"a tracked value cannot have dtype {data.dtype}, which has no gradient. Use a "
                "float or complex dtype, or work on x.value"
            )
        buffer.describe(data)
        return self.wrap(primal, buffer, buffer.outline)

    cpdef Value adopt(self, cnp.ndarray data):
        return self.track(new_buffer(self.below, data), Buffer.__new__(Buffer))

    cdef Value view(self, Value source, cnp.ndarray data):
        cdef Buffer buffer = (<Slot>source.slot).buffer
        buffer.note_view(data)
        return self.wrap(view_of(source._primal, data), buffer, outline_of(data))

    cdef object lift(self, object operand):
        """An array, or a value of an outer level, as a value of the level below this one."""
        cdef Tracker below = self.below
        if below is None or below.slot_of(operand) is not None:
            return operand
        cdef Buffer buffer = Buffer.__new__(Buffer)
        buffer.borrowed = buffer.exposed = True
        return below.track(below.lift(operand), buffer)

    cdef inline Slot slot_of(self, object operand):
        """None unless the operand is of this level."""
        if isinstance(operand, Value) and (<Value>operand).level is self:
            return <Slot>(<Value>operand).slot
        return None

    cdef inline Slot active_slot(self, object operand):
        cdef Slot slot = self.slot_of(operand)
        return slot if slot is not None and slot.buffer.active else None

    cdef inline object unwrap(self, object operand):
        return operand if self.slot_of(operand) is None else (<Value>operand)._primal

    cdef int check_borrowed(self, str caller, Value C, bint differentiated) except -1:
        """Its owner sees a borrowed buffer as a plain array, which can carry no derivative."""
        if differentiated:
            raise TypeError(
                f"{caller}: data that an outer transform tracks cannot be written into an argument "
                "that it does not. Pass a tracked copy, such as np.array(argument, like=tracked)"
            )
        return self.observe(C._primal)

    cdef int expose(self, Value value) except -1:
        """NumPy is about to get at the value's memory."""
        (<Slot>value.slot).buffer.exposed = True
        return 0

    cdef int note_rule(self, rule, list inputs, list outputs) except -1:
        raise NotImplementedError


def untracked_view(Value value not None):
    """A read-only view of the data, with no derivative."""
    level_of((value,))
    layer = value
    while isinstance(layer, Value):
        (<Tracker>(<Value>layer).level).expose(layer)
        layer = (<Value>layer)._primal
    view = value._array.view()
    view.flags.writeable = False
    return view


def apply_rule(rule, inputs, outputs) -> None:
    """Tell each level, outermost first, how the adopted `outputs` came from `inputs`.

    `rule` is a `tensorops._autodiff.registry.Rule`. Either list may hold constants too.
    """
    tell_levels(level_of(outputs), rule, list(inputs), list(outputs))


cdef int tell_levels(Tracker level, rule, list inputs, list outputs) except -1:
    if level is None:
        return 0
    if level.below is not None:
        tell_levels(
            level.below, rule, [level.unwrap(x) for x in inputs], [level.unwrap(x) for x in outputs]
        )
    for operand in inputs:
        if level.active_slot(operand) is not None:
            return level.note_rule(rule, inputs, outputs)
    return 0
