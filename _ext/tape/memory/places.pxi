# An index of views, which finds those that share memory with another.


# Where an array lies: within [low, high), and within the `width` bytes from `start` on, repeated
# every `period`. That tells apart the columns of a matrix. A period of 0 means no repetition.
cdef struct Footprint:
    size_t low
    size_t high
    size_t start
    size_t width
    size_t period


cdef inline Footprint span(size_t low, size_t high) noexcept:
    return Footprint(low, high, low, high - low, 0)


cdef inline size_t gcd(size_t a, size_t b) noexcept:
    while b and a != b:
        a, b = b, a % b
    return a


cdef inline size_t phase(const Footprint* a, const Footprint* b, size_t period) noexcept:
    """How far after one of a's windows the next of b's begins."""
    cdef Py_ssize_t shift = <Py_ssize_t>(b.start - a.start) % <Py_ssize_t>period
    return shift + period if shift < 0 else shift


cdef Footprint footprint_of(cnp.ndarray array) noexcept:
    """With the period that leaves the largest gaps."""
    cdef Track runs[MAX_DIMS + 1]
    cdef char* start[2]
    cdef size_t width = 1, period = 0
    cdef double density = 1
    if cnp.PyArray_SIZE(array) == 0:
        return span(0, 0)
    cdef int i, count = list_tracks(array, array, 1, runs, start)
    for i in range(count):
        width += (runs[i].extent - 1) * runs[i].stride
    cdef Footprint best = span(<size_t>start[0], <size_t>start[0] + width)
    for i in range(count - 1, 0, -1):
        width -= (runs[i].extent - 1) * runs[i].stride
        period = gcd(runs[i].stride, period)
        if width < density * period:
            best.width, best.period, density = width, period, <double>width / period
    return best


cdef inline bint may_meet(const Footprint* a, const Footprint* b) noexcept:
    if a.high <= b.low or b.high <= a.low:
        return False
    cdef size_t period = gcd(a.period, b.period)
    return period == 0 or phase(a, b, period) < a.width or phase(b, a, period) < b.width


cdef inline Footprint join(const Footprint* a, const Footprint* b) noexcept:
    """A footprint that holds both."""
    cdef Footprint hull = span(min(a.low, b.low), max(a.high, b.high))
    cdef size_t period = gcd(a.period, b.period)
    if period == 0:
        return hull
    cdef size_t from_a = max(a.width, phase(a, b, period) + b.width)
    cdef size_t from_b = max(b.width, phase(b, a, period) + a.width)
    if min(from_a, from_b) < period:
        hull.start = a.start if from_a <= from_b else b.start
        hull.width, hull.period = min(from_a, from_b), period
    return hull


cdef bytes key_of(object value):
    """A view's address and layout; and its level, since each keeps a copy in its own way."""
    cdef cnp.ndarray array = array_of(value)
    cdef void* head[2]
    head[0], head[1] = cnp.PyArray_DATA(array), NULL
    if isinstance(value, Value):
        head[1] = <void*>(<Value>value).level
    cdef bytes key = PyBytes_FromStringAndSize(NULL, sizeof(head) + layout_length(array))
    memcpy(PyBytes_AS_STRING(key), head, sizeof(head))
    write_layout(PyBytes_AS_STRING(key) + sizeof(head), array)
    return key


@cython.no_gc
cdef class Place:
    """A view, as an entry of one `Places`."""

    cdef cnp.ndarray array
    cdef bytes key
    cdef Footprint footprint, hull  # its own, and that of its subtree
    cdef Place left, right
    cdef Py_ssize_t serial          # its turn to enter the tree


cdef Place place_of(type kind, object value):
    cdef Place place = kind.__new__(kind)
    place.array, place.key = array_of(value), key_of(value)
    return place


cdef bint covers(Place outer, Place inner) except -1:
    """Whether `outer`, which does not overlap itself, surely has every byte of `inner`."""
    cdef Footprint a = footprint_of(outer.array), b = footprint_of(inner.array)
    if a.low > b.low or a.high < b.high:
        return False
    return a.high - a.low == <size_t>cnp.PyArray_NBYTES(outer.array) or outer.key == inner.key


@cython.final
cdef class Places:
    """Views by their keys, and in a tree by address: a treap, which stays balanced by chance.

    A view enters the tree only when somebody searches, and most programs never do.
    """

    cdef dict waiting, planted
    cdef Place root
    cdef Py_ssize_t serials

    def __cinit__(self):
        self.waiting, self.planted = {}, {}

    cdef Place get(self, bytes key):
        place = self.waiting.get(key)
        return self.planted.get(key) if place is None and self.root is not None else place

    cdef list all(self):
        return [*self.planted.values(), *self.waiting.values()]

    cdef list drain(self):
        """Take out all places, so that none keeps another alive."""
        cdef list places = self.all()
        cdef Place place
        for place in places:
            place.left = place.right = None
        self.waiting, self.planted, self.root = {}, {}, None
        return places

    cdef int add(self, Place place) except -1:
        """It takes the place of any other with its key."""
        if self.root is not None and place.key in self.planted:
            self.remove(self.planted[place.key])
        self.waiting[place.key] = place
        return 0

    cdef int remove(self, Place place) except -1:
        if self.waiting.pop(place.key, None) is None:
            del self.planted[place.key]
            self.root = without(self.root, place)
            place.left = place.right = None
        return 0

    cdef list meeting(self, cnp.ndarray array, Py_ssize_t most=PY_SSIZE_T_MAX):
        """The places that share memory with `array`; or the first `most` of them.

        They come by address and then by age, so that a program does the same on every run.
        """
        cdef list found = []
        cdef Place place
        if self.waiting:
            for place in self.waiting.values():
                place.hull = place.footprint = footprint_of(place.array)
                place.serial = self.serials = self.serials + 1
                self.root, self.planted[place.key] = insert(self.root, place), place
            self.waiting.clear()
        cdef Footprint footprint
        if self.root is not None:
            footprint = footprint_of(array)
            collect(self.root, array, &footprint, found, most)
        return found


cdef inline uint64_t priority(Place place) noexcept:
    cdef uint64_t mixed = <uint64_t><size_t><void*>place * 0x9e3779b97f4a7c15ULL
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ULL


cdef inline bint precedes(Place a, Place b) noexcept:
    if a.footprint.low != b.footprint.low:
        return a.footprint.low < b.footprint.low
    return a.serial < b.serial


cdef inline Place refreshed(Place top):
    top.hull = top.footprint if top.left is None else join(&top.left.hull, &top.footprint)
    if top.right is not None:
        top.hull = join(&top.hull, &top.right.hull)
    return top


cdef Place insert(Place top, Place place):
    cdef Place child
    if top is None:
        return place
    if precedes(place, top):
        child = top.left = insert(top.left, place)
        if priority(child) <= priority(top):
            return refreshed(top)
        top.left, child.right = child.right, top
    else:
        child = top.right = insert(top.right, place)
        if priority(child) <= priority(top):
            return refreshed(top)
        top.right, child.left = child.left, top
    refreshed(top)
    return refreshed(child)


cdef Place merged(Place left, Place right):
    if left is None or right is None:
        return right if left is None else left
    if priority(left) > priority(right):
        left.right = merged(left.right, right)
        return refreshed(left)
    right.left = merged(left, right.left)
    return refreshed(right)


cdef Place without(Place top, Place place):
    if top is place:
        return merged(top.left, top.right)
    if precedes(place, top):
        top.left = without(top.left, place)
    else:
        top.right = without(top.right, place)
    return refreshed(top)


cdef int collect(
    Place top, cnp.ndarray array, const Footprint* footprint, list found, Py_ssize_t most
) except -1:
    while top is not None and len(found) < most and may_meet(&top.hull, footprint):
        collect(top.left, array, footprint, found, most)
        if len(found) < most and may_meet(&top.footprint, footprint) and (
            top.footprint.low == footprint.low or overlaps(top.array, array)
        ):
            found.append(top)
        top = top.right
    return 0
