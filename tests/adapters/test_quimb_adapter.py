import pickle

import numpy as np
import pytest
import quimb.tensor as qtn
import torch
from adapter_cases import assert_close, random_array, run_python

from tensorops.adapters.quimb import enable


def test_dmrg_energy_of_the_heisenberg_chain():
    start = qtn.MPS_rand_state(16, 8, seed=0)
    with enable() as handle:
        dmrg = qtn.DMRG2(qtn.MPO_ham_heis(16), bond_dims=[16, 32, 64, 128], cutoffs=1e-14, p0=start)
        dmrg.opts["local_eig_tol"] = 1e-9
        assert dmrg.solve(tol=1e-10)
    assert dmrg.energy == pytest.approx(-6.911737145575, abs=1e-9)
    assert handle.calls > 1000


def lattice():
    return qtn.TN2D_rand(3, 3, 3, dtype="complex128", seed=0)


def stripped(network):
    mantissa, exponent = network.contract(all, strip_exponent=True)
    return mantissa * 10**exponent


def sliced(network):
    network = network.select_any(["X0", "X1"])
    outer = network.outer_inds()
    tree = network.contraction_tree("greedy", output_inds=outer)
    tree = tree.remove_ind(tree.output[0])
    return network.contract(all, optimize=tree, output_inds=outer).data


@pytest.mark.parametrize(
    "job",
    [
        lambda network: network ^ all,
        lambda network: (network[0, 0] @ network[0, 1]).data,
        lambda network: network.contract_boundary(max_bond=27),
        stripped,
        sliced,
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_only_numpy_arrays_come_to_us(job, convert):
    network = lattice()
    network.apply_to_arrays(convert)
    expected = job(network)
    with enable() as handle:
        result = job(network)
    assert type(result) is type(expected)
    assert_close(result, expected, 1e-9)
    assert (handle.calls > 0) == (convert is np.asarray)


def test_a_lone_tensor_keeps_its_gradient():
    data = torch.ones(2, 3, requires_grad=True)
    with enable():
        for labels in ("ab", "ba", "a"):
            qtn.tensor_contract(qtn.Tensor(data, "ab"), output_inds=labels).data.sum().backward()
    assert (data.grad == 3).all()


def test_linear_operators():
    network = lattice().select("X1")
    left, right = network.outer_inds()[:3], network.outer_inds()[3:]
    matrix, vector = network.to_dense(left, right), random_array((27,), complex)
    with enable() as handle:
        operator = network.aslinearoperator(left, right)
        assert_close(operator @ vector, matrix @ vector)
        assert_close(operator.H @ vector, matrix.conj().T @ vector)
    assert handle.calls > 0


def test_a_pickled_linear_operator_works_in_a_new_process():
    network = lattice().select("X1")
    left, right = network.outer_inds()[:3], network.outer_inds()[3:]
    with enable():
        operator = network.aslinearoperator(left, right)
    data = pickle.dumps((operator, network.to_dense(left, right).sum(1)))
    run_python(f"""
        import pickle, numpy as np
        operator, sums = pickle.loads(bytes.fromhex("{data.hex()}"))
        np.testing.assert_allclose(operator @ np.ones(27), np.ravel(sums))
    """)
