"""The drivers that reduce, rank, scan and gather along one axis, against NumPy."""

import numpy as np
import pytest

import fastops
from fastops._kernels.nn import drivers
from tests.memory_layouts import fenced
from tests.nn.tensors import blank

SHAPES = [
    *((3, length, 1) for length in (1, 2, 7, 8, 9, 16, 17, 23, 24, 33, 64, 129, 1003)),
    *((2, length, inner) for length in (1, 5, 17, 131) for inner in (2, 7, 8, 19, 130)),
    (2, 6, 1025),
]
PLAIN = {
    "sum": np.sum,
    "squares": lambda x, axis: np.sum(x * x, axis),
    "magnitudes": lambda x, axis: np.abs(x).sum(axis),
    "product": np.prod,
    "max": np.max,
    "min": np.min,
}


def inputs():
    """Noise, plateaus with both zeros, ramps, a constant, and a few special values."""
    for shape in SHAPES:
        rng = np.random.default_rng(shape)
        noise = rng.standard_normal(shape, np.float32)
        special = np.where(
            rng.random(shape) < 2 / shape[1], rng.choice([np.nan, -np.nan, np.inf, -np.inf], shape), noise
        )
        for x in (noise, noise.round(), np.sort(noise, 1), np.full(shape, -np.inf), special):
            yield fenced(x.astype(np.float32))


def places(shape):
    return fenced(np.full(shape, -1, np.int64))


@pytest.mark.parametrize("fold", PLAIN)
def test_reductions(tier, fold):
    for x in inputs():
        out = blank(x[:, 0].shape)
        drivers.reduce_axis(x, out, x.shape, drivers.FOLDS[fold], 1, False)
        with np.errstate(all="ignore"):
            right = PLAIN[fold](x.astype(float), 1).astype(np.float32)
        if fold != "product" or np.isfinite(x).all():  # or a product that has vanished may meet an infinity
            np.testing.assert_allclose(out, right, rtol=2e-7, err_msg=str(x.shape))


@pytest.mark.parametrize("largest", [False, True])
def test_the_places_of_extremes(tier, largest):
    find = np.argmax if largest else np.argmin
    for x in inputs():
        for last, right in enumerate([find(x, 1), x.shape[1] - 1 - find(x[:, ::-1], 1)]):
            drivers.locate_extremes(x, out := places(right.shape), x.shape, largest, last)
            assert np.array_equal(out, right), x.shape


@pytest.mark.parametrize("largest", [False, True])
def test_the_best_few(tier, largest):
    for x in inputs():
        keys = np.nan_to_num(x.astype(float), nan=2e300, posinf=1e300, neginf=-1e300)
        order = np.argsort(-keys if largest else keys, 1, "stable")
        for right in (order[:, :count] for count in {min(one, x.shape[1]) for one in (1, 3, 32, 33, 2000)}):
            values, out = blank(right.shape), places(right.shape)
            drivers.top_k(x, values, out, x.shape, right.shape[1], largest)
            assert np.array_equal(out, right), x.shape
            assert values.tobytes() == np.take_along_axis(x, right, 1).tobytes()


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u4", "i8"])
@pytest.mark.parametrize(("exclusive", "step"), [(False, 1), (True, 1), (False, -1), (True, -1)])
def test_running_sums(dtype, exclusive, step):
    for shape in (*SHAPES, (2, 513, 9)):
        most = 2**14 if dtype == "f4" and shape[1] <= 512 else 2**30  # so that short float32 sums are exact
        x = np.random.default_rng(shape).integers(-most, most, shape).astype(dtype)
        right = x[:, ::step].astype(np.int64).cumsum(1)[:, ::step] - exclusive * x.astype(np.int64)
        drivers.running_sums(fenced(x), out := fenced(np.ones_like(x)), shape, exclusive, step < 0)
        assert np.array_equal(out, right.astype(dtype)), shape


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
def test_gathered_elements(dtype):
    for outer, length, inner in SHAPES:
        rng = np.random.default_rng([outer, length, inner])
        x = fenced(rng.integers(0, 100, (outer, length, inner)).astype(dtype))
        indices, out = (
            rng.integers(-length, length, (outer, 4, inner)),
            fenced(np.empty((outer, 4, inner), dtype)),
        )
        assert drivers.gather_elements(x, indices, out)
        assert np.array_equal(out, np.take_along_axis(x, indices, 1))
        for wrong in (length, -length - 1, -(2**63)):
            indices[-1, -1, -1] = wrong
            assert not drivers.gather_elements(x, indices, out)


@pytest.mark.parametrize("shape", [(700, 900, 1), (3, 100, 2500), (50000, 5, 3)])
def test_threads_change_nothing(shape):
    x, results = np.random.default_rng(0).standard_normal(shape, np.float32), []
    for threads in (1, 3):
        sums, scanned, first, best = (
            blank(x[:, 0].shape),
            blank(shape),
            places(x[:, 0].shape),
            places(x[:, :4].shape),
        )
        picked = blank(best.shape)
        with fastops.use_threads(threads):
            drivers.reduce_axis(x, sums, shape, drivers.FOLDS["sum"], 1, False)
            drivers.running_sums(x, scanned, shape, False, True)
            drivers.locate_extremes(x, first, shape, True, False)
            drivers.top_k(x, None, best, shape, 4, True)
            drivers.gather_elements(x, best, picked)
        results.append([one.tobytes() for one in (sums, scanned, first, best, picked)])
    assert results[0] == results[1]
