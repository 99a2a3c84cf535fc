import numpy as np
import pytest
from hypothesis import given

import fastops.dask
from fastops import image
from tests.dask.calls import pick
from tests.dask.chunking import any_shape, chunked, computed, cuts, generators, store

pytestmark = pytest.mark.peer


def case(rng):
    shape, dtype = any_shape(rng, least=rng.random() > 0.03), np.dtype(pick(rng, *"BHfd", ">f8"))
    values = np.array(rng.random(shape) * pick(rng, 255, 255, 2, 0))
    if dtype.kind == "f":
        far = 1e300 if dtype.itemsize == 8 else 1e30
        offset, scale = pick(rng, (0, 1), (-99, 1), (0.1, 1), (1e6, 1), (1e14, 1), (-99, far), (0, 1 / far))
        values = np.array((values + offset) * scale)
        for _ in range(pick(rng, 0, 0, 1, 2) if values.size else 0):
            values.flat[rng.integers(values.size)] = pick(rng, np.nan, np.inf, -np.inf, far, 0)
    axis = pick(rng, None, tuple(rng.permutation(len(shape))[: rng.integers(len(shape) + 1)].tolist()))
    values = values.astype(dtype)
    return values, chunked(values, cuts(rng, shape)), axis


@given(generators)
def test_statistics_equal_those_in_memory(rng):
    values, lazy, axis = case(rng)
    try:
        wanted = image.statistics(values, axis=axis)
    except ValueError:
        with pytest.raises(ValueError, match="no pixels"):
            fastops.dask.statistics(lazy, axis=axis)
        return
    low, high, mean, std = map(computed, fastops.dask.statistics(lazy, axis=axis))
    np.testing.assert_array_equal([low, high], [wanted.min, wanted.max], strict=True)
    np.testing.assert_allclose(std, wanted.std, rtol=1e-12)
    peak = np.maximum(abs(low), abs(high))
    unit = np.where(np.isfinite(peak) & (peak > 0), peak, 1)
    with np.errstate(under="ignore"):
        np.testing.assert_allclose(mean / unit, wanted.mean / unit, rtol=0, atol=1e-14)


@pytest.mark.parametrize("name", ["normalize", "standardize"])
@given(generators)
def test_rescaling_equals_that_in_memory(name, rng):
    values, lazy, axis = case(rng)
    found, wanted = getattr(fastops.dask, name)(lazy, axis=axis), getattr(image, name)(values, axis=axis)
    assert found.chunks == lazy.chunks
    tolerance = 1e-6 if wanted.itemsize == 4 else 1e-12
    np.testing.assert_allclose(computed(found), wanted, tolerance, tolerance, strict=True)


def test_a_large_mean_leaves_the_deviation_its_digits():
    import dask

    values = 1e15 + np.tile([0, 0.125, 0.625], 100)
    (found,) = dask.compute(fastops.dask.statistics(chunked(values, 2)))
    assert (found.min, found.mean, found.max) == (1e15, 1e15 + 0.25, 1e15 + 0.625)
    assert found.std == pytest.approx(np.std([0, 0.125, 0.625]), rel=1e-14)


@pytest.mark.parametrize("value", [0.1, 0.0, -1.7e308, 5e-324])
def test_a_constant_image(value):
    lazy = chunked(np.full((7, 11), value), 3)
    assert [one.compute() for one in fastops.dask.statistics(lazy)] == [value, value, value, 0]
    assert (fastops.dask.normalize(lazy).compute() == 0.5).all()
    assert (fastops.dask.standardize(lazy).compute() == 0).all()


def test_the_extremes_become_exactly_zero_and_one():
    values = np.random.default_rng(0).normal(size=(20, 30, 50)).astype(np.float32)
    found = fastops.dask.normalize(chunked(values, 11), axis=(0, 1)).compute()
    assert (found.min((0, 1)) == 0).all()
    assert (found.max((0, 1)) == 1).all()


def test_a_stored_array_is_read_twice_and_not_held():
    import dask.callbacks
    import zarr

    values, held = np.random.default_rng(0).random((200, 8)), []
    stored = chunked(zarr.create_array({}, data=values, chunks=(2, 8)), (2, 8))
    target = np.empty_like(values)

    def count(key, result, graph, state, worker):
        held.append(sum(getattr(one, "shape", None) == (2, 8) for one in state["cache"].values()))

    with dask.callbacks.Callback(posttask=count):
        store(fastops.dask.standardize(stored), target, scheduler="sync")
    assert max(held) < stored.numblocks[0] / 4
    np.testing.assert_allclose(target, image.standardize(values), atol=1e-13)
