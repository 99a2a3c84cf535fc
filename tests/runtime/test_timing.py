import itertools
import time
from contextlib import contextmanager

import pytest

from fastops.runtime.timing import Contender, interleave


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when told to."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def test_short_calls_are_repeated_and_the_setting_is_not_timed(clock):
    @contextmanager
    def slow_setting():
        clock(5)
        yield

    contender = Contender(lambda: clock(2**-20), slow_setting)
    assert contender.repeats_for(2**-10) == 1024
    assert contender.seconds(7) == 2**-20


def test_rounds_alternate_their_order(clock):
    order = []
    contenders = [Contender(lambda n=n: (order.append(n), clock(n))) for n in (1, 2, 3)]
    assert list(itertools.islice(interleave(contenders, 0.5), 2)) == [[1, 2, 3]] * 2
    assert order[-6:] == [1, 2, 3, 3, 2, 1]
