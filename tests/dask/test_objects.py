"""Labels and the morphology of whole objects, against the results in memory."""

import numpy as np
import pytest
from hypothesis import given, settings

import fastops.dask
from fastops import ndimage
from fastops.skimage import morphology
from tests.dask.calls import pick
from tests.dask.chunking import any_shape, chunked, computed, cuts, generators, largest_held

pytestmark = pytest.mark.peer
few = settings(max_examples=settings().max_examples // 2)


def any_mask(rng, shape):
    """Noise around the threshold of percolation, or blobs."""
    values = rng.random(shape)
    if rng.random() < 0.3:
        return ndimage.uniform_filter(values, 3) > 0.5
    return values < pick(rng, 0, 0.1, 0.3, 0.55, 0.8, 1)


def any_structure(rng, ndim):
    cells = rng.random((3,) * ndim) < 0.25
    cells[(1,) * ndim] = True
    return pick(
        rng, None, ndimage.generate_binary_structure(ndim, rng.integers(1, 4)), cells | np.flip(cells)
    )


def any_seams(rng, count):
    return pick(rng, False, False, [bool(one) for one in rng.integers(2, size=count)])


def assert_same(lazy, wanted, chunks):
    assert lazy.chunks == chunks
    np.testing.assert_array_equal(computed(lazy), wanted, strict=True)


@few
@given(generators)
def test_labels_have_the_numbers_of_the_whole_array(rng):
    mask = any_mask(rng, any_shape(rng)).astype(pick(rng, bool, bool, np.uint8, ">f4"))
    options = {
        "structure": any_structure(rng, mask.ndim),
        "output": pick(rng, None, None, np.uint16, ">i8", float),
        "periodic": any_seams(rng, mask.ndim),
    }
    chunks, (wanted, count) = cuts(rng, mask.shape), ndimage.label(mask, **options)
    labels, number = fastops.dask.label(chunked(mask, chunks), **options)
    assert_same(labels, wanted, chunks)
    assert computed(number) == count


@pytest.mark.parametrize("shape", [(), (5, 4, 6, 5)])
def test_labels_of_no_axes_and_of_four(shape):
    from scipy.ndimage import label

    mask, cells = np.random.default_rng(3).random(shape) < 0.12, np.ones((3,) * len(shape))
    labels, count = fastops.dask.label(chunked(mask, 3), cells)
    np.testing.assert_array_equal(labels.compute(), label(mask, cells)[0])
    assert int(count.compute()) == label(mask, cells)[1] > 0


def test_a_serpent_through_every_chunk_is_one_object():
    mask = np.zeros((41, 40), bool)
    mask[::2] = mask[1::4, -1] = mask[3::4, 0] = True
    assert_same(fastops.dask.label(lazy := chunked(mask, 7))[0], mask.astype(np.int32), lazy.chunks)


@few
@given(generators)
def test_small_objects_are_measured_across_chunks(rng):
    values = any_mask(rng, tuple(n + 1 for n in any_shape(rng)))
    if rng.random() < 0.4:
        values = (2 * (ndimage.label(values)[0] % 50)).astype(pick(rng, np.int32, np.uint8, ">i2", np.uint64))
    options = {"max_size": pick(rng, 0, 1, 3, 10.5, 64), "connectivity": int(rng.integers(1, 4))}
    chunks = cuts(rng, values.shape)
    found = fastops.dask.remove_small_objects(chunked(values, chunks), **options)
    assert_same(found, morphology.remove_small_objects(values, **options), chunks)


@few
@given(generators)
def test_holes_and_propagation_cross_chunks(rng):
    mask = any_mask(rng, any_shape(rng))
    axes = pick(rng, None, None, rng.permutation(mask.ndim)[: rng.integers(1, mask.ndim + 1)].tolist())
    count, chunks = len(axes or mask.shape), cuts(rng, mask.shape)
    options = {"structure": any_structure(rng, count), "axes": axes, "periodic": any_seams(rng, count)}
    if not np.all(options["periodic"]):
        found = fastops.dask.binary_fill_holes(chunked(mask, chunks), **options)
        assert_same(found, ndimage.binary_fill_holes(mask, **options), chunks)
    seeds, options["border_value"] = 0.5 * (rng.random(mask.shape) < 0.01), pick(rng, 0, 0, 1)
    mask, lazy = pick(rng, (None, None), (mask, mask), *[(mask, chunked(mask, cuts(rng, mask.shape)))] * 3)
    found = fastops.dask.binary_propagation(chunked(seeds, chunks), mask=lazy, **options)
    assert_same(found, ndimage.binary_propagation(seeds, mask=mask, **options), chunks)


class Stored:
    """An array on a disk, whose `version` goes up with each read."""

    def __init__(self, version):
        self.version, self.reads = version, 0
        self.shape, self.dtype, self.ndim = version(0).shape, version(0).dtype, version(0).ndim

    def __getitem__(self, place):
        chunk = self.version(self.reads)[place]
        self.reads += chunk.size > 0
        return chunk


@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize("name", ["label", "binary_fill_holes", "remove_small_objects"])
def test_no_pass_keeps_the_chunks(name, is_stored):
    import dask.array as da

    values = (ndimage.gaussian_filter(np.random.default_rng(0).random((2048, 512)), 12) > 0.5) * 7
    store = Stored(lambda _: values)
    array = da.from_array(store, 256, name=f"{name}-{is_stored}")
    result = getattr(fastops.dask, name)(array if is_stored else array.map_blocks(np.copy))
    assert largest_held(result[0] if name == "label" else result) < values.nbytes / 4
    assert store.reads == 16 * (1 + is_stored)


def test_a_stored_array_that_changes_between_the_passes_is_reported():
    import dask.array as da

    store = Stored(lambda reads: np.arange(12) % 2 * (reads >= 2))
    with pytest.raises(RuntimeError, match="changed between the two passes"):
        fastops.dask.label(da.from_array(store, 6, name="changing-0"))[0].compute(scheduler="sync")


def test_bad_arguments_and_values():
    mask = chunked(np.arange(600) % 2 == 0, 100)
    with pytest.raises(AssertionError, match="not symmetric"):
        fastops.dask.label(mask, [1, 1, 0])
    with pytest.raises(TypeError, match="output must be a dtype"):
        fastops.dask.label(mask, output=np.empty(600, int))
    with pytest.raises(RuntimeError, match="300 labels in uint8"):
        fastops.dask.label(mask, output=np.uint8)[0].compute()
    with pytest.raises(ValueError, match="no outside"):
        fastops.dask.binary_fill_holes(mask, periodic=True)
    with pytest.raises(RuntimeError, match="equal sizes"):
        fastops.dask.binary_propagation(mask, mask=mask[1:])
    with pytest.raises(TypeError, match="ar has dtype float64"):
        fastops.dask.remove_small_objects(mask * 0.5)
    with pytest.raises(ValueError, match="negative labels"):
        fastops.dask.remove_small_objects(mask * -1).compute()
    with pytest.warns(FutureWarning, match="min_size") as caught:
        fastops.dask.remove_small_objects(mask, 3)
    assert caught[0].filename == __file__
