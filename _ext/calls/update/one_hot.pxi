# A one-hot operand selects one slice of an update, and the rest of C is only scaled.


cdef class OneHot:
    """The compiled part of `OneElement`."""

    cdef public object _value  # a 0-d array
    cdef public tuple _index
    cdef public tuple _shape


def hot_box(operands, labels) -> dict:
    """Where the product of the one-hot operands is non-zero. It is empty if they disagree."""
    box = {}
    for operand, own in zip(operands, labels, strict=True):
        if isinstance(operand, OneHot):
            for label, size, at in zip(own, operand._shape, operand._index, strict=True):
                if size > 1 and box.setdefault(label, slice(at, at + 1)) != slice(at, at + 1):
                    box[label] = slice(0, 0)
    return box


def narrow(operands, labels) -> list:
    """Each operand, or None, cut to `hot_box`. Ranks stay, so the same labels describe them."""
    box = hot_box(operands, labels)
    return [None if x is None else cut(x, own, box) for x, own in zip(operands, labels)]


def scale_outside(str caller, C, labels, dict box, beta) -> None:
    """C = β·C, apart from the box.

    This comes after the update of the box: then a refused call has written nothing, and the inputs
    may overlap C.
    """
    index = []
    for label in labels:
        inside = box.get(label)
        if inside is not None:
            for part in (slice(inside.start), slice(inside.stop, None)):
                scale(caller, view_of(C, array_of(C)[(*index, part)]), beta)
        index.append(inside or slice(None))


cdef int update_hot_slice(
    str caller, const Names* names, C, A, B, const Signature* signature, alpha, beta
) except -1:
    check_update(caller, names, C, A, B, signature, alpha, beta)
    a, b, c = labels = signature_labels(signature)
    beta = snapshot(caller, "beta", beta)
    left, right, target = narrow((A, B, C), labels)
    apply_update(caller, names, target, left, right, signature, alpha, beta)
    scale_outside(caller, C, c, hot_box((A, B), (a, b)), beta)
    return 0
