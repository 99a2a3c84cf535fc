import pytest

from fastops._cost_model.ladders import Ladders, Load, climb


def far_past_the_top(rate):
    ladders = Ladders([[1, size, size, 1e-3 + rate * size] for size in (1, 1e3, 1e6)])
    return ladders.seconds(Load("", 1, 1e8, 1e8))


def test_a_rung_that_later_runs_out_of_memory_keeps_its_time():
    times = [[1e-6], [2e-6]]

    def visit(key, size):
        if not times:
            raise MemoryError
        return times.pop(0)

    assert climb({"a": (1, 2)}, visit, 1, 1) == {("a", 1): [1e-6], ("a", 2): [2e-6]}


def test_the_cost_of_a_call_is_paid_once():
    assert far_past_the_top(1e-9) == pytest.approx(1e-3 + 0.1, rel=1e-4)


def test_work_that_was_lost_in_the_cost_of_a_call_is_not_taken_for_free():
    assert far_past_the_top(0) > 0.02
