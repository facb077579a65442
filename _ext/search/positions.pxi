# The two ways to write a path of pairs. By position, as users do: a pair leaves the list of
# operands, and its product is appended. By number: operands keep theirs, and a product takes the
# next.


@cython.final
cdef class Waiting:
    """Which values are in the list, as a Fenwick tree, so that a long path is not quadratic."""

    cdef Memory memory
    cdef int* sums
    cdef int span

    def __cinit__(self, int operands):
        cdef int i
        self.memory, self.span = Memory(), 1
        while self.span < 2 * operands:
            self.span *= 2
        self.sums = <int*>self.memory.zeros(self.span, sizeof(int))
        # Products count as present from the start, since they come after all that is.
        for i in range(1, self.span + 1):
            self.sums[i] = i & -i

    cdef void remove(self, int number) noexcept:
        number += 1
        while number <= self.span:
            self.sums[number] -= 1
            number += number & -number

    cdef int position_of(self, int number) noexcept:
        cdef int position = 0
        while number:
            position += self.sums[number]
            number &= number - 1
        return position

    cdef int number_at(self, int position) noexcept:
        cdef int number = 0, stride = self.span // 2
        while stride:
            if self.sums[number + stride] <= position:
                number += stride
                position -= self.sums[number]
            stride //= 2
        return number


def is_path_of_pairs(path, Py_ssize_t count):
    """Whether each entry takes two positions that exist, and one of `count` operands is left."""
    for entry in path:
        if len(entry) != 2:
            return False
        left, right = entry
        if left == right or not (0 <= left < count and 0 <= right < count):
            return False
        count -= 1
    return count == 1


def numbered_pairs(path):
    """From positions to numbers, the lower first."""
    cdef Waiting waiting = Waiting(len(path) + 1)
    cdef list pairs = []
    cdef int left, right
    for left, right in path:
        left, right = waiting.number_at(left), waiting.number_at(right)
        waiting.remove(left)
        waiting.remove(right)
        pairs.append((min(left, right), max(left, right)))
    return tuple(pairs)


cpdef tuple positional_pairs(pairs, int operands=0):
    """From numbers to positions, the lower first. An incomplete path must say its `operands`."""
    cdef Waiting waiting = Waiting(max(operands, len(pairs) + 1))
    cdef list path = []
    cdef int left, right
    for left, right in pairs:
        if not 0 <= min(left, right) < max(left, right) < waiting.span:
            raise ValueError(f"no pair of this path can be {(left, right)}")
        path.append((waiting.position_of(min(left, right)), waiting.position_of(max(left, right))))
        waiting.remove(left)
        waiting.remove(right)
    return tuple(path)
