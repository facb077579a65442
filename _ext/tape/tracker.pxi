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
    cdef bint check
    cdef bint is_replaying  # the arguments' checks were made in a checkpoint's first run
    cdef bint is_aside      # see `run_aside`
    cdef list arguments
    cdef Claims claims

    def __cinit__(self, str caller, type value_type, bint check):
        self.caller, self.value_type, self.below = caller, value_type, innermost_level()
        if self.below is not None and (<Tracker>self.below).is_aside:
            self.below = None
        self.depth = 0 if self.below is None else self.below.depth + 1
        self.check, self.arguments, self.claims = check, [], Claims(caller)

    def argument(self, name, primal, derivative, /):
        """Track a differentiated argument, given its tangent or its shadow, or None."""
        raise NotImplementedError

    cdef Value declare(self, name, primal, Argument argument):
        self.claims.add(name, array_of(primal), argument)
        self.arguments.append(argument)
        return self.track(self.lift(argument.start(primal, self.check)), argument)

    def refuse_overlap(self, name, cnp.ndarray array not None):
        """Check a constant argument, before the function runs."""
        self.claims.refuse_overlap(name, array, True)

    def has_claimed(self, cnp.ndarray array not None) -> bool:
        """Whether it overlaps an argument that is tracked already."""
        return bool(self.claims.places.meeting(array, 1))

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
        if not is_inexact(data):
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

    def lower(self, operand):
        """What a result is to the level below. A scalar stays one."""
        if self.slot_of(operand) is None:
            return operand
        return as_scalar_if((<Value>operand)._is_scalar, (<Value>operand)._primal)

    cdef inline int note_read(self, object operand, bint differentiated) except -1:
        cdef Buffer buffer
        if differentiated:
            buffer = (<Slot>(<Value>operand).slot).buffer
            if isinstance(buffer, Argument) and not self.is_replaying:
                (<Argument>buffer).note_read((<Value>operand)._array)
        elif self.claims.any_written and has_memory(operand) and not self.is_replaying:
            if self.slot_of(operand) is None or self.slot_of(operand).buffer.borrowed:
                self.claims.note_untracked_read(array_of(operand))
        return 0

    cdef int note_use(self, object operand) except -1:
        return self.note_read(operand, False)

    cdef int observe(self, object target) except -1:
        return 0 if self.is_replaying else self.claims.note_untracked_write(array_of(target))

    cdef inline int check_borrowed(self, str caller, Value C, bint differentiated) except -1:
        """Its owner sees a borrowed buffer as a plain array, which can carry no derivative."""
        if not (<Slot>C.slot).buffer.borrowed:
            return 0
        if differentiated:
            raise TypeError(
                f"{caller}: data that an outer transform tracks cannot be written into an argument "
                "that it does not. Pass a tracked copy, such as np.array(argument, like=tracked)"
            )
        return self.observe(C._primal)

    cdef int begin_write(self, Value C, bint differentiated, bint reads) except -1:
        """`differentiated` is about the other operands, and `reads` about C's old content."""
        cdef Slot slot = <Slot>C.slot
        cdef Buffer buffer = slot.buffer
        cdef bint replaces_all = slot.whole and not reads
        if isinstance(buffer, Argument) and not self.is_replaying:
            self.claims.any_written = True
            (<Argument>buffer).before_write(
                C._array, replaces_all, reads and buffer.active, differentiated
            )
        buffer.active = differentiated or (buffer.active and not replaces_all)
        buffer.squares = None
        return 0

    cdef inline int end_write(self, Value C) except -1:
        if isinstance((<Slot>C.slot).buffer, Argument) and not self.is_replaying:
            (<Argument>(<Slot>C.slot).buffer).after_write(C._array)
        return 0

    cdef int expose(self, Value value) except -1:
        """NumPy is about to get at the value's memory."""
        cdef Buffer buffer = (<Slot>value.slot).buffer
        buffer.exposed = True
        if isinstance(buffer, Argument):
            (<Argument>buffer).shown = True
        return 0

    cdef int note_rule(self, rule, list inputs, list outputs, bint in_place) except -1:
        """If `in_place`, this includes `begin_write` for the one output."""
        raise NotImplementedError

    def finish(self, results, bint seeded) -> None:
        """End the function's run. If `seeded`, the shadows hold the final values' cotangents."""
        cdef Argument argument
        self.check_intact()
        for result in results:
            self.note_read(result, self.active_slot(result) is not None)
        for argument in self.arguments:
            argument.finish(seeded)

    def close(self) -> None:
        """Let go of everything, though the user may still hold tracked values."""
        self.arguments = self.claims = None


cpdef object as_scalar_if(bint is_scalar, object operand):
    """A 0-d operand as a scalar, without changing what others take it for."""
    return as_result(view_of(operand, array_of(operand))) if is_scalar else operand


def is_active(operand) -> bool:
    """Whether any running transform has a derivative for it."""
    while isinstance(operand, Value):
        if (<Slot>(<Value>operand).slot).buffer.active:
            return True
        operand = (<Value>operand)._primal
    return False


def note_use(Tracker level, operand) -> None:
    """Tell `level` and those below of a read that no update or rule shows.

    Such are a constant that is added, and a value that is compared.
    """
    while level is not None:
        level.note_use(operand)
        operand, level = level.unwrap(operand), level.below


def run_aside(function):
    """Call code that sees only plain arrays. A transform that it starts is an outermost one."""
    cdef Tracker level = innermost_level()
    cdef bint was_aside = level.is_aside
    level.is_aside = True
    try:
        return function()
    finally:
        level.is_aside = was_aside


def note_squares(Value lengths not None, Value squares not None) -> None:
    """Give a new array's squares, formed in a way that is smooth where `lengths` is not."""
    cdef Slot slot = <Slot>lengths.slot
    slot.buffer.squares = slot.buffer.allocate(lengths.level)
    copy_into("square", slot.within(slot.buffer.squares), squares)


def noted_squares(operand):
    """What `note_squares` gave for these elements, or None."""
    if not isinstance(operand, Value):
        return None
    cdef Slot slot = <Slot>(<Value>operand).slot
    return None if slot.buffer.squares is None else slot.within(slot.buffer.squares)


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
