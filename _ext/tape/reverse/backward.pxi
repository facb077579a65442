# The passes back through a keeper's log of records and patches.


cdef int verify_all(Keeper keeper) except -1:
    """Check every value that the result depends on."""
    cdef Py_ssize_t now = keeper.tick()
    try:
        for entry in reversed(keeper.log):
            if isinstance(entry, Patch):
                (<Patch>entry).swap()
            elif (<Record>entry).spread_life():
                (<Record>entry).verify(now)
    finally:
        keeper.redo()
    return 0


cdef int pull_all(Keeper keeper, list log) except -1:
    """Run each record of `log`, which is the keeper's or a copy of it, and drop it from there."""
    cdef bint distrust = False  # the user's code may have written to anything
    cdef Level level = innermost_level()
    cdef Record record
    keeper.stop_watching()
    try:
        while log:
            entry = log.pop()
            if isinstance(entry, Patch):
                (<Patch>entry).swap()
                continue
            record = <Record>entry
            if distrust and record.has_cotangent():
                record.verify(keeper.tick())
            distrust |= record.pull(level)
    finally:
        keeper.redo()
    return 0


cdef int forget_all(list log) except -1:
    """Clear what an earlier pass, which may have failed, left in the buffers."""
    cdef Buffer buffer
    for entry in log:
        if isinstance(entry, Record):
            for buffer in (<Record>entry).written():
                buffer.shadow, buffer.blank, buffer.live = None, True, False
    return 0
