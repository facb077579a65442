"""The labels of an update as an object, to be kept until its pullback runs."""

cimport cython
cimport numpy as cnp

from tensorops._ext.engine cimport check_update, update
from tensorops._ext.lowering cimport lower_contract, lower_term, lower_trace, read_backend
from tensorops._ext.arguments cimport read_labels
from tensorops._ext.core cimport IN_A, IN_B, OUT, clear_signature

cnp.import_array()


@cython.final
cdef class Labelling:
    """C[c] = β·C[c] + α·Σ op(A)[a]·op(B)[b], for small integer labels. Size-1 axes broadcast."""

    def __init__(self, c, a, b=(), bint conj_a=False, bint conj_b=False, bint real_part=False):
        clear_signature(&self.signature)
        read_labels(c, &self.signature.labels[OUT])
        read_labels(a, &self.signature.labels[IN_A])
        read_labels(b, &self.signature.labels[IN_B])
        self.signature.conj[IN_A], self.signature.conj[IN_B] = conj_a, conj_b
        self.signature.broadcast = True
        self.signature.real_part = real_part

    @property
    def labels(self):
        """Those of C, A and B."""
        cdef const Labels* labels = self.signature.labels
        return label_tuple(&labels[OUT]), label_tuple(&labels[IN_A]), label_tuple(&labels[IN_B])

    def check(
        self, str caller, cnp.ndarray C not None, cnp.ndarray A not None, cnp.ndarray B, alpha,
        beta, tuple names=("A", "B", "C"),
    ):
        """Raise what `update` would, but write nothing."""
        check_update(caller, names, C, A, B, &self.signature, alpha, beta)

    def update(
        self, str caller, cnp.ndarray C not None, cnp.ndarray A not None, cnp.ndarray B, alpha, beta
    ):
        """C comes from `as_output` and the inputs from `as_input`; B may be None."""
        update(caller, C, A, B, &self.signature, alpha, beta)


cdef tuple label_tuple(const Labels* labels):
    return tuple([labels.at[i] for i in range(labels.count)])


cdef void label_scaling(int rank, Signature* signature) noexcept:
    """C = β·C + α·A, element by element."""
    cdef int i
    clear_signature(signature)
    signature.labels[OUT].count = rank
    for i in range(rank):
        signature.labels[OUT].at[i] = i
    signature.labels[IN_A] = signature.labels[OUT]


cpdef Labelling add_labelling(str caller, int rank, object pA, object conjA, str name="A"):
    cdef Labelling result = Labelling.__new__(Labelling)
    names = ("A", "pA", "conjA") if name == "A" else (name, f"p{name}", f"conj{name}")
    lower_term(caller, names, rank, pA, conjA, &result.signature)
    return result


cpdef Labelling trace_labelling(str caller, int rank, object p, object q, object conjA):
    cdef Labelling result = Labelling.__new__(Labelling)
    lower_trace(caller, rank, p, q, conjA, &result.signature)
    return result


cpdef Labelling contract_labelling(
    str caller, int rankA, object pA, object conjA, int rankB, object pB, object conjB,
    object pAB, object backend,
):
    cdef Labelling result = Labelling.__new__(Labelling)
    lower_contract(caller, rankA, pA, conjA, rankB, pB, conjB, pAB, &result.signature)
    read_backend(caller, backend, &result.signature.backend)
    return result
