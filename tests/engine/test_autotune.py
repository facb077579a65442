"""Autotuning tries several plans, settles on one, and changes nothing but the last bits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engine_calls import run_python
from numpy.testing import assert_array_equal
from random_updates import engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan, labelled_update

MOST_TRIALS = 8


@pytest.fixture(autouse=True)
def tuning():
    before = core.get_autotune()
    with engine_settings(threads=1):
        to.set_autotune(True)
        yield
    to.set_autotune(before)


class Product:
    """C += a permuted product, for which several strategies are about as good."""

    def __init__(self, extent=24):
        self.A, self.B = small_integers(0, (extent, 20, 24)), small_integers(1, (24, 20, 16))
        self.once = np.einsum("akb,ckd->acbd", self.A, self.B)
        self.C = np.zeros(self.once.shape)
        self.arguments = (self.C, (0, 3, 2, 4), self.A, (0, 1, 2), self.B, (3, 1, 4))

    def strategy(self):
        return labelled_plan(*self.arguments, beta=1)["strategy"]

    def run(self, count):
        """The strategy of each call."""
        strategies = []
        for _ in range(count):
            strategies.append(self.strategy())
            labelled_update("f", *self.arguments, beta=1)
        return strategies


def test_several_plans_are_tried_once_for_each_call_and_one_is_kept():
    product = Product()
    strategies = product.run(20)
    assert len(set(strategies[:MOST_TRIALS])) > 1
    assert len(set(strategies[MOST_TRIALS:])) == 1
    assert_array_equal(product.C, 20 * product.once)


def test_without_it_there_is_one_plan():
    to.set_autotune(False)
    assert len(set(Product().run(MOST_TRIALS))) == 1


def test_asking_for_the_plan_uses_up_no_trial():
    product = Product()
    assert len({product.strategy() for _ in range(MOST_TRIALS)}) == 1


def test_suspending_gives_this_thread_the_planners_choice():
    product = Product()
    (untuned,) = product.run(1)
    assert core.suspend_tuning(True) is False
    try:
        assert set(product.run(MOST_TRIALS)) == {untuned}
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(product.strategy).result() != untuned
    finally:
        assert core.suspend_tuning(False) is True


def test_threads_tune_the_same_shapes_while_the_setting_changes():
    def work(number):
        for extent in range(16, 24):
            product = Product(extent)
            product.run(10)
            assert_array_equal(product.C, 10 * product.once)
            if number == 0:
                to.set_autotune(extent % 3 > 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("value", ["0", None, 2, 0.5])
def test_only_a_truth_value_is_taken(value):
    with pytest.raises(TypeError, match="True or False"):
        to.set_autotune(value)


def test_the_environment_turns_it_on_or_is_refused():
    code = "from tensorops._ext import core; print(core.get_autotune())"
    assert run_python(code, TENSOROPS_AUTOTUNE="1").stdout == "True\n"
    assert "must be 0 or 1, not 'maybe'" in run_python(code, TENSOROPS_AUTOTUNE="maybe").stderr
