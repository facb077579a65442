"""The tape: runs operations on tracked values, records them, and pulls them back."""

from tensorops._ext.hooks import set_write_observer

cimport cython
cimport numpy as cnp
from cpython.pythread cimport PyThread_get_thread_ident

from tensorops._ext.adjoint cimport read_scalar
from tensorops._ext.arguments cimport as_output, result_dtype
from tensorops._ext.engine cimport check_update, new_result, update as run_update
from tensorops._ext.footprint cimport checksum
from tensorops._ext.keeper cimport Keeper, Saved
from tensorops._ext.labelling cimport Labelling
from tensorops._ext.core cimport Signature
from tensorops._ext.records cimport Callback, Update, pull_all, verify_all
from tensorops._ext.shadows cimport Argument, Buffer, Claims, Slot

cnp.import_array()

cdef extern from *:
    """
    #define forget_sequence_item(cls) (((PyTypeObject *)(cls))->tp_as_sequence->sq_item = NULL)
    """
    void forget_sequence_item(object cls)

cdef tuple NAMES = ("A", "B", "C")
cdef object ALREADY_DONE = object()  # in place of `compute`


cdef class Value:
    """The compiled part of `Tracked`."""

    # Not `_data`: numpy.ma takes that from any object, and would drop the gradient unnoticed.
    cdef readonly cnp.ndarray _array
    cdef public bint _is_scalar  # a snapshot, which nothing can write to
    cdef public bint _is_weak    # a Python number, which does not widen an array's dtype
    cdef Tape tape
    cdef Slot slot

    def __init__(self, *args, **kwargs):
        raise TypeError("tracked values are made by autodiff, grad and value_and_grad")


def not_a_sequence(type cls not None):
    """Decorate a Python class with `__getitem__` so that C code does not take it for a sequence.

    In `plain[0] = tracked`, NumPy would replace our TypeError with a ValueError about sequences.
    """
    forget_sequence_item(cls)
    return cls


cpdef Tape tape_of(object values):
    """The running tape of the tracked ones among `values`, or None if there are none."""
    cdef Tape tape = None
    for value in values:
        if isinstance(value, Value):
            tape = (<Value>value).tape
            if tape is None or not tape.running:
                raise RuntimeError(
                    "a tracked value was used after its tape ended. To keep its contents, take "
                    "x.value.copy() inside the function"
                )
            if tape.thread != <unsigned long>PyThread_get_thread_ident():
                raise RuntimeError(
                    "a tracked value was used outside the thread that runs its tape. Call grad or "
                    "autodiff in each thread, or pass x.value"
                )
            tape.check_intact()
    return tape


cpdef object data_of(object value):
    return (<Value>value)._array if isinstance(value, Value) else value


cdef inline Slot active_slot(object value):
    if isinstance(value, Value) and (<Value>value).slot.buffer.active:
        return (<Value>value).slot
    return None


@cython.final
cdef class Tape:
    """Declare the arguments, `run` the function, then go `backward`. Always `close` it."""

    cdef str caller
    cdef type value_type
    cdef bint check, running, is_broken, has_foreign_code
    cdef unsigned long thread
    cdef list log, arguments
    cdef Keeper keeper
    cdef Claims claims

    def __cinit__(self, str caller, type value_type, bint check):
        self.caller, self.value_type, self.check = caller, value_type, check
        self.log, self.arguments = [], []
        self.keeper, self.claims = Keeper(self.log), Claims(caller)
        self.thread = PyThread_get_thread_ident()

    @property
    def cached_bytes(self):
        return self.keeper.cached_bytes

    def argument(self, name, cnp.ndarray data not None, cnp.ndarray shadow):
        """Track a differentiated argument. With no shadow, its gradient is a new array."""
        cdef Argument argument = Argument.__new__(Argument)
        self.claims.add(name, data, argument)
        if shadow is not None:
            self.claims.add(f"the shadow of {name}", shadow, None)
        argument.primal, argument.given, argument.untracked = data, shadow, []
        argument.active = argument.exposed = True
        argument.watched = self.check
        argument.expected = checksum(data) if self.check else 0
        self.arguments.append(argument)
        return self.track(data, argument)

    def refuse_overlap(self, name, cnp.ndarray array not None):
        """Check a constant argument."""
        self.claims.refuse_overlap(name, array)

    cdef Value track(self, cnp.ndarray data, Buffer buffer):
        if not (cnp.PyArray_ISFLOAT(data) or cnp.PyArray_ISCOMPLEX(data)):
            raise TypeError(
                f"a tracked value cannot have dtype {data.dtype}, which has no gradient. Use a "
                "float or complex dtype, or work on x.value"
            )
        buffer.describe(data)
        return self.value(data, buffer)

    cdef Value value(self, cnp.ndarray data, Buffer buffer):
        cdef Value value = Value.__new__(self.value_type)
        value._array, value.tape, value.slot = data, self, Slot.__new__(Slot)
        value.slot.buffer, value.slot.whole = buffer, cnp.PyArray_NBYTES(data) == buffer.nbytes
        return value

    cpdef Value adopt(self, cnp.ndarray data):
        """Track a new, dense array that nothing else refers to. So far it is a constant."""
        return self.track(data, Buffer.__new__(Buffer))

    def view(self, Value source not None, operation, argument, cnp.ndarray data=None):
        """The view `operation(array, argument)`, which is `data` if that has been taken already."""
        cdef Value value = self.value(
            operation(source._array, argument) if data is None else data, source.slot.buffer
        )
        value.slot.parent, value.slot.operation = source.slot, operation
        value.slot.argument = argument
        return value

    def note_reshape(self, Value reshaped not None):
        """Unlike other views, a reshape can be taken of a shadow only if its layout allows."""
        if isinstance(reshaped.slot.buffer, Argument) and reshaped._array.size:
            (<Argument>reshaped.slot.buffer).note_reshape(reshaped.slot)

    def expose(self, Value value not None):
        """A read-only view of the data."""
        if self.check and not value.slot.buffer.exposed:
            base = (<object>value._array).base
            self.keeper.seal(value._array if base is None else base)
        value.slot.buffer.exposed = True
        view = value._array.view()
        view.flags.writeable = False
        return view

    def root(self, Value value not None):
        """The user's array that `value` is a view of, or None."""
        buffer = value.slot.buffer
        return (<Argument>buffer).primal if isinstance(buffer, Argument) else None

    def is_active(self, value):
        return active_slot(value) is not None

    def run(self, function, tuple args, dict kwargs):
        previous = set_write_observer(self.observe)
        try:
            if previous is not None:
                raise RuntimeError(
                    f"{self.caller}: tapes cannot be nested. For a second derivative, take the "
                    "gradient of a function that calls einsum_grad"
                )
            self.running = True
            return function(*args, **kwargs)
        except BaseException:
            self.running = False
            raise
        finally:
            set_write_observer(previous)

    cdef int check_intact(self) except -1:
        if self.is_broken:
            raise RuntimeError(
                f"{self.caller}: a write to a tracked value failed part way, and the function went "
                "on. Let that exception pass instead of catching it"
            )
        return 0

    def observe(self, cnp.ndarray target):
        """Called before tensorops writes to a plain array."""
        self.keeper.protect(target)
        self.claims.note_untracked_write(target)

    cdef Saved read(self, value, bint differentiated, bint needed):
        """Note that an array is read, and keep it if it is `needed`."""
        if not (differentiated or needed):
            return None
        cdef cnp.ndarray data = data_of(value)
        cdef Slot slot = (<Value>value).slot if isinstance(value, Value) else None
        cdef Argument argument = None
        if differentiated and isinstance(slot.buffer, Argument):
            argument = <Argument>slot.buffer
            # Small parts of a large argument are all verified together, at the end.
            argument.note_read(data, 4 * cnp.PyArray_NBYTES(data) >= argument.nbytes)
        if not needed:
            return None
        if slot is not None:
            slot.buffer.saved = True
        if not self.check or (slot is not None and not slot.buffer.exposed):
            return self.keeper.save(data, False, 0)
        known = argument is not None and slot.whole
        return self.keeper.save(data, True, argument.expected if known else checksum(data))

    cdef Update record(self, str caller, Labelling labelling, Value C, A, B, alpha, beta):
        cdef Update record = Update.__new__(Update)
        record.caller, record.labelling, record.out = caller, labelling, C.slot
        record.alpha = read_scalar(caller, "alpha", data_of(alpha))
        record.beta = read_scalar(caller, "beta", data_of(beta))
        record.alpha_slot, record.beta_slot = active_slot(alpha), active_slot(beta)
        if record.alpha != 0:
            record.a, record.b = active_slot(A), active_slot(B)
        record.is_first = not C.slot.buffer.active or (C.slot.whole and record.beta == 0)
        cdef bint for_alpha = record.alpha_slot is not None
        cdef bint for_beta = record.beta_slot is not None
        self.read(alpha, for_alpha, False)
        self.read(beta, for_beta, False)
        record.A = self.read(A, record.a is not None, for_alpha or record.b is not None)
        if B is not None:
            record.B = self.read(B, record.b is not None, for_alpha or record.a is not None)
        record.C = self.read(C, False, for_beta)
        return record

    cpdef Value update(self, str caller, Labelling labelling, C, A, B, alpha, beta, compute=None):
        """The labelled update, where any argument may be tracked. Returns C; if None, a new one.

        `compute()`, if given, does the arithmetic in the engine's place.
        """
        cdef Signature signature = labelling.signature
        cdef cnp.ndarray left = data_of(A), right = data_of(B)
        if C is None:
            dtype = result_dtype(caller, left, right, data_of(alpha), data_of(beta))
            C = self.adopt(new_result(left, right, &signature, dtype))
        cdef Value target = as_target(caller, C)
        cdef cnp.ndarray data = target._array
        if compute is not ALREADY_DONE:
            check_update(
                caller, NAMES, as_output(caller, "C", data), left, right, &signature,
                data_of(alpha), data_of(beta),
            )
        cdef Update record = self.record(caller, labelling, target, A, B, alpha, beta)
        cdef Buffer buffer = target.slot.buffer
        cdef bint differentiated = (
            record.a is not None or record.b is not None or record.alpha_slot is not None
            or record.beta_slot is not None
        )
        signature.private = True
        try:
            if isinstance(buffer, Argument):
                (<Argument>buffer).before_write(
                    data, target.slot.whole and record.beta == 0 and record.beta_slot is None,
                    buffer.active and (record.beta != 0 or record.beta_slot is not None),
                )
            if differentiated or (buffer.active and record.beta != 1):
                self.log.append(record)
            buffer.active = differentiated or not record.is_first
            if buffer.saved or buffer.exposed:
                self.keeper.protect(data)
            if compute is None:
                # An input that was just copied spares the engine a copy of its own.
                left = left if record.A is None else record.A.array
                right = right if record.B is None else record.B.array
                run_update(caller, data, left, right, &signature, record.alpha, record.beta)
            elif compute is not ALREADY_DONE:
                compute()
            if isinstance(buffer, Argument):
                (<Argument>buffer).after_write(data)
        except BaseException:
            self.is_broken = True
            raise
        return target

    def link(self, str caller, Labelling labelling not None, C, A, B, alpha, beta):
        """Record an update of an adopted array, whose result is in it already."""
        self.update(caller, labelling, C, A, B, alpha, beta, ALREADY_DONE)

    def callback(self, str caller, outputs, inputs, values, function, bint is_foreign=False):
        """Record how adopted `outputs` came from `inputs`. See `Callback`."""
        cdef Callback record = Callback.__new__(Callback)
        cdef Slot slot
        record.inputs = [active_slot(value) for value in inputs]
        if all([slot is None for slot in record.inputs]):
            return
        for value in inputs:
            self.read(value, active_slot(value) is not None, False)
        record.values = [
            self.read(value, False, True) if isinstance(value, (Value, cnp.ndarray)) else value
            for value in values
        ]
        record.outputs = [(<Value>x).slot if isinstance(x, Value) else None for x in outputs]
        for slot in record.outputs:
            if slot is not None:
                slot.buffer.active = True
        record.caller, record.function, record.is_foreign = caller, function, is_foreign
        self.has_foreign_code |= is_foreign
        self.log.append(record)

    def backward(self, result):
        """The gradient of each argument. If `result` is None, the shadows hold the seeds."""
        cdef Argument argument
        cdef bint seeded = result is None
        cdef Slot seed = active_slot(result)
        self.check_intact()
        self.read(result, seed is not None, False)
        self.running = False
        for argument in self.arguments:
            argument.live = seeded and argument.given is not None
            if argument.live and argument.active:
                argument.note_read(argument.primal, True)
            if argument.unverified:
                argument.verify()
            if argument.given is not None and self.keeper.holds(argument.given):
                raise ValueError(f"{self.caller}: the function reads a shadow. Give it a copy")
        if seed is not None:
            seed.buffer.live = True
        # Whatever can fail comes first, so that an error leaves the shadows as they were.
        if self.check:
            verify_all(self.log, self.keeper)
        for argument in self.arguments:
            argument.open(seeded, self.has_foreign_code)
        if seed is not None:
            seed.for_adding(NULL)[()] += 1
        pull_all(self.log, self.keeper)
        return [argument.close(seeded) for argument in self.arguments]

    def close(self):
        """Let go of everything, though the user may still hold tracked values."""
        self.running = False
        self.log = self.arguments = self.keeper = self.claims = None


cdef Value as_target(str caller, object C):
    if not isinstance(C, Value):
        raise TypeError(
            f"{caller}: tracked data cannot be written into a plain {type(C).__name__}, which "
            "would lose its gradient. Make the buffer with np.zeros_like(tracked, shape=...), or "
            "pass it as Duplicated"
        )
    if (<Value>C)._is_scalar:
        raise TypeError(
            f"{caller}: a tracked scalar is a snapshot, and cannot be written to. Use a 0-d array, "
            "such as x[i, j, ...]"
        )
    return <Value>C
