"""Stored arrays, and elementwise formulas of them, are read again instead of waiting in memory."""

import numpy as np
import pytest

import fastops.dask as lazy
from fastops import ndimage
from tests.dask.chunking import Stored, chunked, computed, cuts, largest_held, store

pytestmark = pytest.mark.peer
VALUES = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 50)).astype(np.float32), 1)


@pytest.mark.parametrize(
    ("formula", "passes"),
    [
        (lambda x: x > 0.1, 2),
        (lambda x: ~((0.25 - x < 0) | (abs(x) ** 2 < 0.0625)), 2),
        (lambda x: (x * 8).astype(np.int8), 2),
        (lambda x: x > x[0], 1),
        (lambda x: x[::-1] > x, 1),
        (lambda x: x > x.max() / 4, 1),
        (lambda x: sum([x] * 30) > 0, 1),
    ],
)
def test_a_short_formula_of_a_stored_array_is_computed_again(formula, passes):
    stored = Stored(VALUES)
    labels = lazy.label(formula(chunked(stored, 10)))[0]
    np.testing.assert_array_equal(computed(labels), ndimage.label(formula(VALUES))[0])
    assert stored.count == passes * VALUES.size


def test_a_reader_of_the_users_serves_both_passes():
    import dask.array as da

    array = da.from_array(Stored(VALUES), 10, getitem=lambda stored, place, **_: -stored[place])
    np.testing.assert_allclose(
        computed(lazy.normalize(array)), (VALUES.max() - VALUES) / np.ptp(VALUES), atol=1e-6
    )


@pytest.mark.parametrize("mode", ["reflect", "wrap"])
@pytest.mark.parametrize("seed", range(4))
def test_a_wide_array_is_filtered_from_its_store(seed, mode, monkeypatch):
    monkeypatch.setattr(lazy._blocks, "MOST_WAITING_BYTES", 0)
    array = chunked(Stored(VALUES), cuts(np.random.default_rng(seed), VALUES.shape))
    found = computed(lazy.median_filter(array * 2, 3, mode=mode))
    np.testing.assert_array_equal(found, ndimage.median_filter(VALUES * 2, 3, mode=mode))


def test_only_the_faces_of_a_wide_array_wait_and_it_may_be_overwritten(monkeypatch):
    values = np.random.default_rng(0).random((512, 512))
    kept = largest_held(lazy.maximum_filter(chunked(Stored(values), 64), 3))
    monkeypatch.setattr(lazy._blocks, "MOST_WAITING_BYTES", 0)
    stored = Stored(values.copy())
    assert largest_held(lazy.maximum_filter(chunked(stored, 64), 3)) < kept / 2
    assert stored.count == 2 * values.size
    store(lazy.maximum_filter(chunked(stored, 64), 3), stored.values, scheduler="sync")
    np.testing.assert_array_equal(stored.values, ndimage.maximum_filter(values, 3))
