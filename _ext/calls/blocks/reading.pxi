# The arguments of `einsum_blocks_`.

cdef str BLOCKS = "einsum_blocks_"
cdef tuple COLUMN_NAMES = ("Cs", "As", "Bs")


cdef bint is_listing(object values) except -1:
    """Whether iterating gives all that it holds, in an order that its owner chose."""
    return type(values) is list or (
        np.iterable(values) and not isinstance(values, (str, bytes, set, frozenset))
        and not hasattr(values, "keys")
    )


def read_blocks(str name, values) -> list:
    """A new list of plain or tracked arrays. Those of "Cs" are targets."""
    if not is_listing(values):
        raise TypeError(
            f"{BLOCKS}: {name} must be a sequence of arrays, not {type(values).__name__}"
        )
    cdef list blocks = list(values)
    cdef bint are_targets = name == "Cs"
    cdef Py_ssize_t i
    for i in range(len(blocks)):
        block = blocks[i]
        if not is_ready(block, are_targets):
            if are_targets:
                blocks[i] = as_target(BLOCKS, f"Cs[{i}]", block)
            else:
                blocks[i] = as_input(BLOCKS, f"{name}[{i}]", block)
    return blocks


cdef inline bint is_ready(object block, bint is_target) except -1:
    """A quick test, which spares most blocks the making of a name."""
    if not cnp.PyArray_CheckExact(block):
        if not isinstance(block, Value) or (is_target and (<Value>block)._is_scalar):
            return False
        block = (<Value>block)._array
    return cnp.PyArray_ISNUMBER(<cnp.ndarray>block) and not (is_target and (
        not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>block) or overlaps_itself(<cnp.ndarray>block)
    ))


def read_table(table, tuple counts) -> np.ndarray:
    """A new array of the rows, checked against the lengths of Cs, As and Bs."""
    cdef cnp.ndarray rows
    cdef Py_ssize_t row, column, count
    if cnp.PyArray_CheckExact(table) and table.dtype.kind == "i" and table.shape[1:] == (3,):
        rows = np.array(table, np.intp, order="C")
    else:
        rows = read_rows(table)
    cdef const Py_ssize_t* at = <Py_ssize_t*>cnp.PyArray_DATA(rows)
    for column in range(3):
        count = counts[column]
        for row in range(rows.shape[0]):
            if not 0 <= at[3 * row + column] < count:
                refuse_index(row, column, at[3 * row + column], count)
    return rows


cdef int refuse_index(Py_ssize_t row, Py_ssize_t column, index, count) except -1:
    name = COLUMN_NAMES[column]
    reason = "an index cannot be negative" if index < 0 else f"{name} has length {count}"
    raise ValueError(f"{BLOCKS}: row {row} names {name}[{index}], but {reason}")


cdef cnp.ndarray read_rows(object table):
    if not is_listing(table):
        raise TypeError(
            f"{BLOCKS}: table must be a sequence of rows (c, a, b), not {type(table).__name__}"
        )
    cdef list given = table.tolist() if cnp.PyArray_Check(table) else list(table)
    cdef cnp.ndarray rows = np.empty((len(given), 3), np.intp)
    cdef Py_ssize_t* at = <Py_ssize_t*>cnp.PyArray_DATA(rows)
    cdef Py_ssize_t row
    for row in range(len(given)):
        try:
            c, a, b = given[row]
            at[0], at[1], at[2] = as_index(c), as_index(a), as_index(b)
        except OverflowError:
            raise ValueError(f"{BLOCKS}: row {row} has an index out of range") from None
        except (TypeError, ValueError) as error:
            is_of_type = isinstance(error, TypeError) and np.iterable(given[row])
            raise (TypeError if is_of_type else ValueError)(
                f"{BLOCKS}: row {row} must be three integers (c, a, b), not {given[row]!r}"
            ) from None
        at += 3
    return rows


cdef inline Py_ssize_t as_index(object value) except? -1:
    return value if PyLong_CheckExact(value) else operator.index(value)


cdef object read_alphas(object alpha, Py_ssize_t rows):
    """A scalar as it is, or a plain or tracked array with one entry for each row."""
    if isinstance(alpha, (numbers.Number, np.generic)) or not (
        isinstance(alpha, Value) or np.iterable(alpha)
    ):
        return alpha
    alphas = alpha if isinstance(alpha, Value) else as_input(BLOCKS, "alpha", alpha)
    if alphas.ndim and alphas.shape != (rows,):
        raise ValueError(
            f"{BLOCKS}: alpha has shape {alphas.shape}, but must be a scalar or have one entry for "
            f"each of the {rows} rows"
        )
    return alphas


def update_blocks(list Cs, labels, list As, list Bs, cnp.ndarray table, alpha, beta, conj) -> None:
    """The lists and the table have been read. `labels` are those of A, B and C."""
    cdef BlockUpdate update = BlockUpdate.__new__(BlockUpdate)
    conj_a, conj_b = (False, False) if conj is None else read_conj(BLOCKS, conj, 2)
    a, b, c = labels
    read_signature(BLOCKS, c, a, b, conj_a, conj_b, False, None, &update.signature)
    update.caller, update.Cs, update.As, update.Bs, update.table = BLOCKS, Cs, As, Bs, table
    update.alpha, update.beta = read_alphas(alpha, len(table)), beta
    update.apply()
