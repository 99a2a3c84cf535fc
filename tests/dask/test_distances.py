import numpy as np
import pytest
from hypothesis import given, settings

import fastops.dask as lazy
from fastops import ndimage
from tests.dask.calls import pick
from tests.dask.chunking import any_shape, chunked, computed, cuts, generators, store

pytestmark = pytest.mark.peer


def scene(rng):
    """Return noise, a few lone zeros, none at all, or a ball, whose distances have many ties."""
    shape = any_shape(rng)
    radii = sum((one - n // 2) ** 2 for one, n in zip(np.indices(shape), shape, strict=True))
    values = pick(rng, rng.random(shape) > pick(rng, 0.5, 0.05, 0.003, 0), radii < (max(shape) / 2) ** 2)
    values = values * pick(rng, True, np.int8(-3), np.uint16(256), 0.1)
    return values, chunked(values, cuts(rng, shape))


@settings(max_examples=settings().max_examples // 2)
@given(generators)
def test_distances_and_indices_equal_those_in_memory(rng):
    values, array = scene(rng)
    sampling = pick(rng, None, [pick(rng, 1, 0.5, 3, -2) for _ in values.shape])
    wanted = ndimage.distance_transform_edt(values, sampling, return_indices=True)
    alone = lazy.distance_transform_edt(array, sampling)
    assert alone.chunks == array.chunks
    found = [alone, *lazy.distance_transform_edt(array, sampling, return_indices=True)]
    for ours, theirs in zip(found, [wanted[0], *wanted], strict=True):
        np.testing.assert_array_equal(computed(ours), theirs, strict=True)


@settings(max_examples=settings().max_examples // 2)
@given(generators)
def test_any_sampling_gives_the_distances_to_rounding(rng):
    values, array = scene(rng)
    sampling = [pick(rng, 0.1, 0.37, 1, 0, 1e-3, 1e50) for _ in values.shape]
    found = computed(lazy.distance_transform_edt(array, sampling))
    np.testing.assert_allclose(found, ndimage.distance_transform_edt(values, sampling), rtol=1e-14)


def test_whole_chunks_do_not_wait_for_the_others():
    import dask.callbacks

    values, held = np.random.default_rng(0).random((192, 192)) > 0.01, []
    target = np.empty(values.shape)

    def count(key, result, graph, state, worker):
        held.append(
            sum(getattr(one, "shape", 0) == (16, 16) and one.itemsize == 8 for one in state["cache"].values())
        )

    with dask.callbacks.Callback(posttask=count):
        store(lazy.distance_transform_edt(chunked(values, 16)), target, scheduler="sync")
    assert max(held) <= 4
    np.testing.assert_array_equal(target, ndimage.distance_transform_edt(values))


def test_the_results_are_chosen_as_in_memory():
    array = chunked(np.array([1, 0, 1, 1, 1, 0]), 2)
    assert lazy.distance_transform_edt(array, None, False, True).compute().tolist() == [[1, 1, 1, 1, 5, 5]]
    assert lazy.distance_transform_edt(0).compute().tolist() == [0]
    with pytest.raises(RuntimeError, match="at least one of"):
        lazy.distance_transform_edt(array, return_distances=False)
    with pytest.raises(TypeError, match="must be None"):
        lazy.distance_transform_edt(array, distances=np.empty(6))
