"""How the layers above take part in a call without being imported by the engine."""

from threading import get_ident

cimport numpy as cnp

cnp.import_array()

cdef dict observers = {}  # thread identity -> callable


cpdef object dispatch(object function, object candidates, tuple args, dict kwargs):
    """Offer a call to each candidate's `__tensorops_function__(function, args, kwargs)`.

    Returns the first answer that is not NotImplemented, or NotImplemented.
    """
    for candidate in candidates:
        if is_plain(candidate):
            continue
        hook = getattr(type(candidate), "__tensorops_function__", None)
        if hook is not None:
            result = hook(candidate, function, args, kwargs)
            if result is not NotImplemented:
                return result
    return NotImplemented


def set_write_observer(observer: object) -> object:
    """Have `observer(array)` called before this thread writes an array. Returns the last one."""
    previous = observers.pop(get_ident(), None)
    if observer is not None:
        observers[get_ident()] = observer
    return previous


cdef int announce_write(cnp.ndarray target) except -1:
    if observers:
        observer = observers.get(get_ident())
        if observer is not None:
            observer(target)
    return 0
