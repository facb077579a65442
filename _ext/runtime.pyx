"""Process-wide settings."""

THREAD_LIMIT = 256

cdef int threads = 1


def get_threads() -> int:
    return threads


def set_threads(int count) -> None:
    global threads
    threads = count
