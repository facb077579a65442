import tracemalloc

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
from adapter_cases import (
    ALL_CASES,
    SUMMED_ELLIPSES,
    assert_close,
    expressions,
    random_array,
    random_arrays,
    reference_gradients,
    run_python,
)
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorops
from tensorops.adapters.dask import einsum, einsum_vjp, tensordot
from tensorops.adapters.dask._tasks import aligned


@pytest.fixture(autouse=True, scope="module")
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def chunked(array, seed):
    """Read-only blocks, cut at random places, some of them empty."""
    rng = np.random.default_rng(seed)
    cuts = [np.sort(rng.integers(0, n + 1, rng.integers(4))) for n in array.shape]
    chunks = [np.diff([0, *c, n]).tolist() for c, n in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, chunks))).map_blocks(frozen, dtype=array.dtype)


def frozen(block):
    block = np.array(block)
    block.flags.writeable = False
    return block


def check_value_and_gradients(subscripts, operands, seed, **scheduler):
    expected = np.einsum(subscripts, *operands)
    dy = random_array(expected.shape, expected.dtype, 9)
    arrays = [chunked(x, (seed, i)) for i, x in enumerate(operands)]
    y, pullback = einsum_vjp(subscripts, *arrays)
    lazy = [einsum(subscripts, *arrays), y, *pullback(chunked(dy, seed))]
    wanted = [expected, expected, *reference_gradients(subscripts, operands, dy)]
    for array, ours, theirs in zip(lazy, dask.compute(*lazy, **scheduler), wanted, strict=True):
        assert_close(ours, theirs)
        assert (array.shape, array.dtype) == (theirs.shape, theirs.dtype)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("subscripts", "shapes"), ALL_CASES)
def test_uneven_and_mismatched_chunks(subscripts, shapes, seed):
    check_value_and_gradients(subscripts, random_arrays(shapes, float, complex), seed)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(expressions(), st.integers(0, 1000))
def test_random_expressions(case, seed):
    check_value_and_gradients(*case, seed)


@pytest.mark.parametrize("chunks", [(7, 1), (7, 4), (1, 9), (20, 30)])
def test_long_sums_of_every_block_shape(chunks):
    a, b = random_arrays([(20, 200), (200, 13)], float)
    y = einsum("ik,kj->ji", da.from_array(a, chunks), da.from_array(b, chunks[::-1]))
    assert_close(y, (a @ b).T)


@pytest.mark.parametrize("axes", [0, 2, (-1, 0), ([-1, 1], [0, -2]), ((), ())])
def test_tensordot(axes):
    a, b = random_arrays([(3, 3, 3), (3, 3, 2)], complex)
    assert_close(tensordot(chunked(a, 0), b, axes), np.tensordot(a, b, axes))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("?", "d"),
        ("?", "?"),
        ("i", "f"),
        ("b", "B"),
        ("f", "f"),
        ("e", "e"),
        ("d", "F"),
        ("O", "l"),
    ],
)
def test_promotion_follows_numpy_and_precedes_sums(first, second):
    a, b = np.ones((4, 4), first), np.arange(3).astype(second)
    y = einsum("ij,k->k", da.from_array(a, 2), da.from_array(b, 2))
    assert y.dtype == np.result_type(a, b)
    np.testing.assert_array_equal(y.compute(), np.einsum("ij,k->k", a, b), strict=True)


@pytest.mark.parametrize("argnums", [None, 1, (2, 0), (-1,)])
def test_pullback_agrees_with_the_one_for_numpy(argnums):
    subscripts = "ij,jk,kk->i"
    operands = random_arrays([(4, 5), (5, 6), (6, 6)], np.float32, np.complex64, np.float64)
    arrays = [da.from_array(x, 2 + i) for i, x in enumerate(operands)]
    _, ours = einsum_vjp(subscripts, *arrays, argnums=argnums)
    _, theirs = tensorops.einsum_vjp(subscripts, *operands, argnums=argnums)
    for gradient, expected in zip(ours([1, 2, 3, 4]), theirs([1, 2, 3, 4]), strict=True):
        assert_close(gradient, expected, 1e-5)
        assert gradient.chunks == next(x.chunks for x in arrays if x.shape == gradient.shape)
    assert ours(None) == theirs(None)


def test_every_task_can_be_run_again():
    a, b = random_arrays([(8, 24), (24, 8)], float)
    y, pullback = einsum_vjp("ik,kj", da.from_array(a, (4, 1)), da.from_array(b, (2, 4)))
    results = [y, *pullback(y)]
    graph = {key: task for result in results for key, task in result.dask.items()}
    values = dict(zip(graph, dask.get(graph, list(graph)), strict=True))
    ours = [key for key in graph if key[0].startswith("tensorops")]
    assert {key[0].split("-")[1] for key in ours} == {"product", "sum", "einsum"}
    frozen_values = {key: frozen(value) for key, value in values.items()}
    for key in ours:
        np.testing.assert_array_equal(graph[key](frozen_values), values[key])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("width", [32, 256, 1024])
def test_memory_does_not_grow_with_the_blocks_along_a_sum(width, threads):
    def peak(blocks):
        rng = da.random.default_rng(0)
        a, b = (rng.random((256, width * blocks), chunks=(256, width)) for _ in range(2))
        y = einsum("ik,jk->ij", a, b)
        tracemalloc.start()
        try:
            y.compute(scheduler="sync" if threads == 1 else "threads", num_workers=threads)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = max(3, 1024 // width)
    assert peak(8 * few) < 2.5 * peak(few)  # the graph itself does grow


def test_blocks_of_the_result_stay_within_the_chunk_size():
    x = np.arange(101.0)
    with dask.config.set({"array.chunk-size": "4 KiB"}):
        y = einsum("i,j", da.from_array(x, -1), x)
    assert 1024 < np.prod(y.chunksize) * 8 <= 4096
    assert_close(y, np.outer(x, x))


def test_a_cotangent_is_not_truncated():
    _, pullback = einsum_vjp("i,i->", da.arange(3), da.arange(3), argnums=0)
    assert_close(*pullback(2.0), 2 * np.arange(3))
    with pytest.raises(TypeError, match="cannot hold"):
        dask.compute(pullback(0.5))


def test_data_on_disk_is_read_by_the_tasks(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        data = file.create_dataset("x", (4, 4), float, chunks=(2, 2))
        y = einsum("ii", data)
        data[...] = 1
        assert y.compute() == 4


def test_blocks_off_the_wire_reach_the_fast_kernels():
    (x,) = random_arrays([(4, 4)], float)
    received = np.frombuffer(b"?" + x.tobytes(), offset=1).reshape(x.shape)
    assert not received.flags.aligned
    assert aligned(received).flags.aligned
    assert aligned(x) is x
    blocks = da.from_delayed(dask.delayed(received), x.shape, x.dtype)
    assert_close(einsum("ij,jk", blocks, blocks), x @ x)


def test_keys_depend_on_the_computation_alone():
    x = da.ones((4, 4), chunks=2)
    names = [einsum(spec, x, x).name for spec in ("ij,jk->ik", "ij,jk->ik", "ij,jk->ki")]
    assert names[0] == names[1] != names[2]


def test_mistakes_are_reported_before_anything_runs():
    x = da.ones((2, 3), chunks=2)
    with pytest.raises(ValueError, match=r"label 'j' has size 3 .* size 2"):
        einsum("ij,jk", x, x)
    with pytest.raises(ValueError, match=r"operand 0 has unknown chunk sizes"):
        einsum("i->", x[x > 0])
    with pytest.raises(TypeError, match="b is a masked array"):
        tensordot(x, da.ma.masked_greater(x, 0))
    with pytest.raises(ValueError, match="argnum is 1"):
        einsum_vjp("ij->", x, argnums=1)
    with pytest.raises(TypeError, match="operand 0"):
        einsum_vjp("ij,ij", x.astype(int), x)
    with pytest.raises(ValueError, match=r"dy has shape \(1,\), but y has shape \(2,\)"):
        einsum_vjp("ij->i", x)[1](np.ones(1))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(
            n_workers=2,
            processes=True,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(("subscripts", "shapes"), ALL_CASES[:4])
def test_on_a_cluster(client, subscripts, shapes):
    check_value_and_gradients(subscripts, random_arrays(shapes, complex), 1, scheduler=client)


def test_blocks_on_a_lost_worker_are_computed_again(client):
    a, b = random_arrays([(40, 90), (90, 40)], float)
    y = client.persist(einsum("ik,kj", da.from_array(a, (10, 3)), da.from_array(b, (7, 10))))
    client.gather(client.futures_of(y))
    victim = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
    client.restart_workers([victim])
    assert victim not in client.has_what()
    assert_close(einsum("ij,kj", y, y).compute(scheduler=client), a @ b @ (a @ b).T)


@pytest.mark.parametrize("length", [0, 3])
def test_object_operands_need_no_chunks_of_their_own(length):
    a = np.full((2, length), 10**30, dtype=object)
    result = einsum("ij,kj->ik", a, da.from_array(a, chunks=-1)).compute()
    assert result.dtype == object
    assert result.tolist() == [[length * 10**60] * 2] * 2


def test_complex_blocks_of_an_array_that_claims_to_be_real_are_refused():
    x = da.ones(4, chunks=2)
    mislabelled = x.map_blocks(lambda block: 1j * block, dtype=float)
    with pytest.raises(TypeError, match="complex"):
        einsum("i,i->", mislabelled, x).compute()


@pytest.mark.parametrize(("subscripts", "shapes"), SUMMED_ELLIPSES)
def test_an_ellipsis_may_be_summed(subscripts, shapes):
    arrays = [da.from_array(x, 2) for x in random_arrays(shapes, float)]
    assert_close(einsum(subscripts, *arrays), da.einsum(subscripts, *arrays))


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": complex},
        {"dtype": "float32", "casting": "same_kind"},
        {"dtype": int, "casting": "unsafe"},
        {"casting": "no", "out": None},
        {"order": "F"},
        {"split_every": 2},
        {"split_every": {2: 3}},
        {"optimize": ("greedy", 10**6)},
        {"optimize": ["einsum_path", (0, 1)]},
    ],
)
def test_keywords_of_dask(options):
    a, b = (da.from_array(3 * x, 2) for x in random_arrays([(3, 9), (9, 4)], float))
    assert_close(einsum("ij,jk", a, b, **options), da.einsum("ij,jk", a, b, **options), 1e-5)


def test_order_is_that_of_the_blocks():
    x = da.ones((4, 4), chunks=2)
    y = einsum("ij,jk", x, x, order="F")
    assert dask.get(y.dask, (y.name, 0, 0)).flags.f_contiguous


@pytest.mark.parametrize("split_every", [2, 5])
def test_split_every_bounds_the_terms_of_a_task(split_every):
    x = da.ones(4000, chunks=100)
    y = einsum("i,i->", x, x, split_every=split_every)
    assert max(len(task.dependencies) for task in y.dask.layers[y.name].values()) == split_every
    assert (y - einsum("i,i->", x, x)).compute() == 0


def test_bad_keywords():
    x = da.ones(2)
    with pytest.raises(TypeError, match="operand 0 cannot be cast from float64 to float32"):
        einsum("i->", x, dtype="float32")
    with pytest.raises(ValueError, match="order"):
        einsum("i->", x, order="Z")
    with pytest.raises(TypeError, match="split_every"):
        einsum("i->", x, split_every="2")
    with pytest.raises(TypeError, match="out must be None"):
        einsum("i->i", x, out=np.empty(2))


def test_tensordot_has_both_names_for_its_operands():
    x, y = da.ones((2, 3)), da.arange(3.0)
    assert_close(tensordot(lhs=x, rhs=y, axes=1), [3.0, 3.0])
    assert_close(tensordot(a=x, b=y, axes=1), [3.0, 3.0])


def test_with_query_planning():
    run_python("""
        import dask
        dask.config.set({"array.query-planning": True, "scheduler": "sync"})
        import dask.array as da, numpy as np
        from tensorops.adapters.dask import einsum, einsum_vjp, tensordot

        a = np.arange(36.0).reshape(6, 6)
        x, y = da.from_array(a, (2, 4)) + 1, da.from_array(a, 3)[::-1]
        b, c = a + 1, a[::-1]
        trace, pullback = einsum_vjp("ij,jk,kk->", x, y, a)
        for ours, expected in [
            (einsum("ij,jk,kl", x, y, a, order="F") + 1, b @ c @ a + 1),
            (einsum("ij,jk", y, y) - einsum("ij,kj", y, y), c @ c - c @ c.T),
            (tensordot(x, y, 1)[1:].sum(), (b @ c)[1:].sum()),
            (einsum("ij,jk", x[:, :0], y[:0]), 0 * a),
            (trace, (b @ c @ np.diag(a)).sum()),
            (pullback(1.0)[2], np.diag((b @ c).sum(0))),
        ]:
            assert isinstance(ours, da.Array)
            np.testing.assert_array_equal(ours.compute(), expected)
    """)
