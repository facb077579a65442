"""The C API, from an outside package that is compiled against tensorops.h and capi.pxd."""

import ctypes
import random
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_ssize_t, c_void_p

import numpy as np
import pytest
from compiled_caller import BAD_ARGUMENT, OUT_OF_MEMORY, Api, tensor, words
from doc_pages import ROOT
from numpy.testing import assert_array_equal
from random_updates import engine_settings, random_update, small_integers

import tensorops as to


@pytest.fixture(params=["update", "planned_update"])
def update(request, api):
    return getattr(api, request.param)


def address(array):
    return c_void_p(array.ctypes.data)


@pytest.mark.parametrize(
    "settings", [{}, {"cache": 1024, "threads": 3}, {"strategy": "blas+pack_abc"}], ids=str
)
def test_random_updates(update, api, settings):
    rng = random.Random(0)
    with engine_settings(**settings):
        for _ in range(300):
            case = random_update(rng, rng.choice((50, 3000)))
            numbers = rng.sample([-(2**31), -1, 0, 7, 255, 256, 2**31 - 1], 7)
            C, A, B = (
                tensor(X, [numbers[label] for label in labels], conj)
                for X, labels, conj in (
                    (case.C, case.c, True),
                    (case.A, case.a, case.conj_a),
                    (case.B, case.b, case.conj_b),
                )
            )
            before, memory = case.C.copy(), case.memory.copy()
            code = update(C, A, B, case.alpha, case.beta)
            if np.isrealobj(case.C) and any(map(np.iscomplexobj, (case.A, case.B))):
                assert code == BAD_ARGUMENT and "is complex" in api.error()
            else:
                assert code == 0, api.error()
                assert_array_equal(case.C, case.expected, str(case))
                case.C[...] = before
            assert_array_equal(case.memory, memory)


def test_an_input_axis_of_size_one_broadcasts_whatever_its_stride(update):
    C, A, B = np.empty((2, 3)), np.array([[2.0], [3.0]]), np.ones((2, 3))
    assert update(tensor(C, "ij"), tensor(A, "ij", strides=words(8, 1)), tensor(B, "ij")) == 0
    assert_array_equal(C, A * B)


def test_an_empty_array_needs_no_address(update):
    C, A = np.ones(3), np.ones((3, 0))
    assert update(tensor(C, "i"), tensor(A, "ij", data=None), beta=2) == 0
    assert_array_equal(C, [2, 2, 2])


def test_a_factor_may_lie_outside_the_range_of_the_dtype(update):
    C, A = np.empty(4, np.float32), np.full(4, 2.0**-100, np.float32)
    assert update(tensor(C, "i"), tensor(A, "i"), alpha=2.0**150) == 0
    assert (C == 2.0**50).all()


HUGE = 2**40
BAD_TENSORS = [
    ({"dtype": 4}, "has dtype 4"),
    ({"dtype": -1}, "has dtype -1"),
    ({"ndim": -1}, "has ndim -1"),
    ({"ndim": 65}, "has ndim 65"),
    ({"shape": None}, "shape or labels are NULL"),
    ({"labels": None}, "shape or labels are NULL"),
    ({"shape": words(4, -4)}, "axis 1 has the negative size -4"),
    ({"shape": words(3, 3)}, "size 3"),
    ({"shape": words(HUGE, HUGE)}, "spans more bytes"),
    ({"strides": words(-(2**63), 8)}, "spans more bytes"),
    ({"strides": words(32, 4)}, "axis 1 has a stride of 4 bytes"),
    ({"data": None}, "is NULL"),
    ({"data": 4100}, "not aligned to 8 bytes"),
]


@pytest.mark.parametrize("which", "CAB")
@pytest.mark.parametrize(("changes", "message"), BAD_TENSORS)
def test_a_bad_descriptor_writes_nothing(update, api, which, changes, message):
    arrays = {name: np.ones((4, 4)) for name in "CAB"}
    tensors = [
        tensor(arrays[name], labels, **(changes if name == which else {}))
        for name, labels in zip("CAB", ("ij", "ik", "kj"), strict=True)
    ]
    assert update(*tensors) == BAD_ARGUMENT
    assert message in api.error() and which in api.error()
    assert (arrays["C"] == 1).all()


def test_other_bad_arguments_write_nothing(update, api):
    C, A = np.ones((4, 4)), np.full((4, 4), 2.0)
    c, a = tensor(C, "ij"), tensor(A, "ij")
    endless = tensor(A, "kl", shape=words(HUGE, HUGE), strides=words(0, 0))
    for arguments, message in [
        ((None, a), "C is NULL"),
        ((c, None), "A is NULL"),
        ((c, a, None, None), "alpha or beta is NULL"),
        ((c, a, None, 1, None), "alpha or beta is NULL"),
        ((c, a, None, 1j), "alpha is complex"),
        ((c, a, None, 1, 1j), "beta is complex"),
        ((tensor(C, "ij", strides=words(0, 8)), a), "overlap one another"),
        ((tensor(C, "ij", strides=words(16, 8)), a), "overlap one another"),
        ((tensor(C, "ij", shape=words(1, 4)), a), "C axis 0 has size 1"),
        ((c, endless), "too many to compute"),
    ]:
        assert update(*arguments) == BAD_ARGUMENT and message in api.error()
    assert api.execute(None, c, a) == BAD_ARGUMENT and "plan is NULL" in api.error()
    assert api.library.plan_create(None, None, None, None) == BAD_ARGUMENT
    assert (C == 1).all()


def test_a_copy_that_cannot_be_had_writes_nothing(update, api):
    """A is a window sliding over C's own memory, so its copy would take petabytes."""
    memory = np.ones(2**15)
    A = tensor(memory, "ijkl", ndim=4, shape=words(*[2**13] * 4), strides=words(*[8] * 4))
    assert update(tensor(memory[:2], "m"), A) == OUT_OF_MEMORY
    assert "cannot allocate" in api.error() and (memory == 1).all()


@pytest.mark.parametrize("side", [3, 70])
@pytest.mark.parametrize("beta", [0, 2])
def test_one_plan_meets_every_kind_of_overlap(api, side, beta):
    size = side * side
    places = [0, 1, size - 1, size, size + 1, 2 * size - 1, 2 * size, 3 * size]

    def views(memory, *starts):
        C, A, B = (memory[start : start + size].reshape(side, side) for start in starts)
        return C, A[::-1], B.T

    def tensors(arrays):
        return map(tensor, arrays, ("ij", "ik", "kj"))

    with api.plan(*tensors(views(np.empty(size), 0, 0, 0))) as (_, plan):
        for a in places:
            for b in places:
                memory = small_integers(a + b, 4 * size)
                expected = memory.copy()
                C, A, B = views(expected, size, a, b)
                C[...] = beta * C + A.copy() @ B.copy()
                assert api.execute(plan, *tensors(views(memory, size, a, b)), beta=beta) == 0
                assert_array_equal(memory, expected)


def test_one_plan_takes_every_kind_of_factor_and_outlives_the_settings(api):
    A, B = small_integers(0, (40, 40)), small_integers(1, (40, 40), complex)
    C = np.empty_like(B)
    tensors = tensor(C, "ij"), tensor(A, "ik"), tensor(B, "kj")
    with engine_settings("blas", threads=2), api.plan(*tensors) as (_, plan):
        for threads in (2, 1):
            to.set_num_threads(threads)
            for alpha, beta in [(1, 0), (2, 1), (1j, 0), (1, 1j), (0, 2), (0, 0)]:
                C[...] = 3 if beta else np.nan
                assert api.execute(plan, *tensors, alpha, beta) == 0
                assert_array_equal(C, alpha * A @ B + 3 * beta)


@pytest.mark.parametrize(("side", "rounds"), [(8, 5000), (48, 100), (200, 3)])
@pytest.mark.parametrize("strategy", [None, "blas+pack_abc"])
def test_foreign_threads_share_a_plan_while_the_gil_is_held(api, side, rounds, strategy):
    A, B = small_integers(0, (2, side, side))
    Cs = np.zeros((4, side, side))
    holding_the_gil = ctypes.PyDLL(api.library._name).accumulate_in_threads
    tensors = tensor(Cs[0], "ij"), tensor(A, "ik"), tensor(B, "jk")
    with engine_settings(strategy, threads=2), api.plan(*tensors) as (_, plan):
        step = c_ssize_t(Cs.strides[0])
        assert holding_the_gil(plan, address(Cs), step, address(A), address(B), rounds) == 0
    assert (Cs == rounds * A @ B.T).all()


def test_each_thread_has_its_own_error(api):
    assert api.update(None, None) and api.error() == "A is NULL"
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(api.error).result() == ""
        assert pool.submit(api.update, None, tensor(np.ones(1), "i")).result()
        assert pool.submit(api.error).result() == "C is NULL"
    assert api.error() == "A is NULL"


def test_the_c_example(api):
    C, A = small_integers(0, (2, 5, 8, 8))
    B = small_integers(1, (8, 8))
    expected = C + A @ B
    assert api.library.add_products(address(C), address(A), address(B), c_ssize_t(5)) == 0
    assert_array_equal(C, expected)


def test_the_cython_example(from_cython):
    C = small_integers(0, (5, 5))
    expected = C + C.T
    from_cython.add_transpose(C, C)
    assert_array_equal(C, expected)
    with pytest.raises(ValueError, match="C axis 0 has size 5, but must match A axis 1 of size 4"):
        from_cython.add_transpose(C, np.ones((5, 4)))


def test_a_call_before_the_import_is_an_error(api, tmp_path):
    unimported = Api(shutil.copy(api.library._name, tmp_path))
    C = np.ones(2)
    for call in (unimported.update, unimported.planned_update):
        assert call(tensor(C, "i"), tensor(C, "i"), alpha=2) == BAD_ARGUMENT
    assert "tensorops_import()" in unimported.error() and (C == 1).all()


@pytest.mark.parametrize(("version", "complaint"), [(0, "upgrade tensorops"), (2, "")])
def test_only_an_older_release_is_refused(outside, tmp_path, version, complaint):
    (tmp_path / "tensorops").mkdir()
    (tmp_path / "tensorops/capi.py").write_text(
        "from ctypes import *\n"
        f"version, name = c_int({version}), b'tensorops.capi._table'\n"
        "pythonapi.PyCapsule_New.restype = py_object\n"
        "_table = pythonapi.PyCapsule_New(byref(version), name, None)\n"
    )
    code = f"import sys; sys.path[:0] = {[str(tmp_path), str(outside)]}; import from_c"
    result = subprocess.run([sys.executable, "-IS", "-c", code], capture_output=True, text=True)
    assert bool(result.returncode) == bool(complaint) and complaint in result.stderr


def test_the_header_is_also_cplusplus():
    folders = [f"-I{to.get_include()}", f"-I{sysconfig.get_path('include')}"]
    command = ["c++", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", *folders, "-xc++", "-"]
    subprocess.run(command, input=b"#include <tensorops.h>\n", check=True)


@pytest.mark.parametrize(("language", "file"), [("c", "from_c.c"), ("cython", "from_cython.pyx")])
def test_the_docs_show_the_examples_that_are_built(language, file):
    page = (ROOT / "docs/libraries.md").read_text(encoding="utf-8")
    source = (ROOT / "tests/capi/outside" / file).read_text(encoding="utf-8")
    shown = page.split(f"```{language}\n")[1].split("```")[0]
    assert all(paragraph in source for paragraph in shown.split("\n\n"))
