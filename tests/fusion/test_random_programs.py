"""Random programs, with breaks and updates in place, against their undecorated selves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from tests.bitwise import assert_same_bits
from tests.fusion.programs import DTYPES, STEPS, run
from tests.memory_layouts import laid_out

SHAPES = [
    (700,),
    (9, 70),
    (37, 133),
    (3, 600),
    (21, 64, 3),
    (11, 13, 67),
    (2, 6, 9, 65),
    (70, 5),
    (1, 30, 80),
]
LAYOUTS = ["C"] * 5 + ["Fortran", "reversed", "strided", "cropped", "swapped"]
FUSIBLE = sorted(set(STEPS) - {"update", "assignment", "output", "interruption", "reduction"})


def inputs(seed, shape, dtypes, layouts):
    """Plateaus with noise on some, and in floats now and then a NaN and an infinity."""
    rng = np.random.default_rng(seed)
    for dtype, layout in zip(dtypes, layouts, strict=True):
        values = rng.integers(0, 4, shape) * (1 + (rng.random(shape) < 0.5) * 20 * rng.random(shape))
        if dtype in "fd" and seed % 4 == 0:
            values.flat[rng.integers(values.size, size=2)] = np.nan, np.inf
        yield laid_out(values.astype(dtype), layout)


def compare(steps, kept, arguments, threads=1, precision="exact"):
    plain, wrapped = list(inputs(*arguments)), list(inputs(*arguments))
    with fastops.use_threads(threads), fastops.use_precision(precision):
        expected, expected_errors = run(steps, kept, *plain)
        results, errors = fastops.fuse(run)(steps, kept, *wrapped)
    assert errors == expected_errors
    for result, wanted in zip([*results, *wrapped], [*expected, *plain], strict=True):
        assert type(result) is type(wanted)
        assert_same_bits(result, wanted)
        assert (result.flags.c_contiguous, result.flags.f_contiguous) == (
            wanted.flags.c_contiguous,
            wanted.flags.f_contiguous,
        )
        sharing = [np.shares_memory(result, other) for other in (*results, *wrapped)]
        assert sharing == [np.shares_memory(wanted, other) for other in (*expected, *plain)]


def pairs(values):
    return st.tuples(st.sampled_from(values), st.sampled_from(values))


seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("names", [FUSIBLE, sorted(STEPS)], ids=["fusible", "any"])
@given(data=st.data())
def test_a_program_gives_its_own_results(tier, small_scale, monkeypatch, names, data):
    monkeypatch.setattr("fastops._fusion.evaluation.SMALLEST", data.draw(st.sampled_from([2, 2, 600, 4000])))
    monkeypatch.setattr("fastops._fusion.trace._DEEPEST", data.draw(st.sampled_from([5, 64])))
    steps = data.draw(st.lists(st.tuples(st.sampled_from(names), seeds), min_size=3, max_size=14))
    arguments = data.draw(st.tuples(seeds, st.sampled_from(SHAPES), pairs(DTYPES), pairs(LAYOUTS)))
    threads, precision = data.draw(st.integers(1, 3)), data.draw(st.sampled_from(["exact", "exact", "fast"]))
    compare(steps, data.draw(st.integers(1, 3)), arguments, threads, precision)
