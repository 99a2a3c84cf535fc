import itertools
from unittest.mock import Mock

from fastops.runtime.timing import interleave, sampler


def test_a_short_call_is_repeated_after_one_untimed_call(clock):
    costs = iter([])
    call = Mock(side_effect=lambda: clock(next(costs, 2**-20)))
    sample = sampler(call, 2**-10)
    call.reset_mock()
    costs = iter([1.0])
    assert sample() == 2**-20
    assert call.call_count == 1 + 1024


def test_a_long_call_runs_once_to_warm_up_and_once_per_sample(clock):
    call = Mock(side_effect=lambda: clock(1))
    assert sampler(call, 1e-3)() == 1
    assert call.call_count == 2


def test_rounds_alternate_their_order():
    order = []
    samplers = [lambda n=n: order.append(n) or n for n in (1, 2, 3)]
    assert list(itertools.islice(interleave(samplers), 2)) == [[1, 2, 3]] * 2
    assert order == [1, 2, 3, 3, 2, 1]
