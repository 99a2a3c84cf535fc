import numpy as np
import pytest
from hypothesis import given, settings

import fastops.dask
from fastops import ndimage
from tests.dask.calls import MODES, WINDOWED, arguments, in_memory, pixels
from tests.dask.chunking import chunked, computed, cuts, generators

pytestmark = pytest.mark.peer

UNBOUNDED = ("binary_propagation", "binary_fill_holes")


def assert_same(found, wanted, scale=0.0):
    """Only the float sums of `image` may round otherwise, within their accuracy on values up to `scale`."""
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    if scale and wanted.dtype.kind in "fc":
        tolerance = 1e-5 if np.finfo(wanted.dtype).bits == 32 else 1e-13
        np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance * scale)
    else:
        np.testing.assert_array_equal(found, wanted)


def compare(name, rng):
    """Returns whether the call was a valid one."""
    values = pixels(rng, name)
    options, chunks = arguments(rng, name, values.ndim), cuts(rng, values.shape)
    if name in UNBOUNDED:
        axes = [axis % values.ndim for axis in options["axes"] or range(values.ndim)]
        chunks = tuple((0, sum(one)) if axis in axes else one for axis, one in enumerate(chunks))
    masks = [{}, {}]
    if name.startswith("binary") and name[7] not in "fh" and rng.random() < 0.5:
        mask = rng.random(values.shape) < 0.8
        masks = [{"mask": mask}, {"mask": chunked(mask, cuts(rng, mask.shape)) if rng.integers(2) else mask}]
    function = getattr(fastops.dask, name)
    try:
        wanted = in_memory(name)(values, **options, **masks[0])
    except (TypeError, ValueError, RuntimeError, RuntimeWarning, UserWarning) as error:
        if "never settles" not in str(error) and not isinstance(error, RuntimeWarning):  # up to the pixels
            with pytest.raises(type(error)):
                function(chunked(values, chunks), **options, **masks[1])
        return False
    found = function(chunked(values, chunks), **options, **masks[1])
    for lazy, one in zip(found, wanted, strict=True) if name == "sobel_gradients" else [(found, wanted)]:
        assert lazy.chunks == chunks
        assert_same(computed(lazy), one, 0 if name in ndimage.__all__ else 255)
    return True


@pytest.mark.parametrize("name", WINDOWED)
def test_equals_the_result_in_memory(name):
    valid = []

    @settings(max_examples=settings().max_examples // 4)
    @given(generators)
    def check(rng):
        valid.append(compare(name, rng))

    check()
    assert sum(valid) >= len(valid) / 2


def test_a_graph_keeps_the_precision_under_which_it_was_built():
    values = 4000 + np.random.default_rng(0).random((80, 90), np.float32)
    exact = fastops.dask.gaussian_filter(chunked(values, 40), 2)
    with fastops.use_precision("fast"):
        fast = fastops.dask.gaussian_filter(chunked(values, 40), 2)
        in_float32, computed_here = ndimage.gaussian_filter(values, 2), exact.compute(scheduler="sync")
    assert_same(computed_here, ndimage.gaussian_filter(values, 2))
    assert_same(fast.compute(), in_float32)
    assert (fast - exact).compute().any()


@pytest.mark.parametrize("mode", MODES[:5])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian_filter", {"sigma": 0.6, "order": (0, 1, 0), "output": np.int32}),
        ("white_tophat", {"size": (2, 3, 2), "origin": (-1, 0, 0)}),
        ("median_filter", {"size": 3, "origin": 1}),
    ],
)
def test_halos_taken_from_faces_edges_and_corners(name, options, mode):
    values = np.random.default_rng(0).integers(256, size=(100, 99, 151), dtype=np.uint8)
    lazy = getattr(fastops.dask, name)(chunked(values, 50), mode=mode, cval=99, **options)
    assert any(key[0].startswith("faces") for key in lazy.dask)
    assert_same(lazy.compute(), in_memory(name)(values, mode=mode, cval=99, **options))


def test_terms_with_different_modes_along_the_same_axis():
    values = np.random.default_rng(0).random((40, 50))
    lazy = fastops.dask.gaussian_laplace(chunked(values, 9), 1, mode=("wrap", "mirror"))
    assert_same(lazy.compute(), ndimage.gaussian_laplace(values, 1, mode=("wrap", "mirror")), scale=1)


@pytest.mark.parametrize("mode", MODES[:5])
def test_a_window_far_longer_than_the_array(mode):
    values = np.array([1, 20, 300])
    lazy = fastops.dask.correlate(chunked(values, 1), np.arange(17), mode=mode, cval=5)
    assert_same(lazy.compute(), ndimage.correlate(values, np.arange(17), mode=mode, cval=5))


def test_chunks_without_a_pixel_lose_their_halos_too():
    lazy = fastops.dask.median_filter(chunked(np.zeros((10, 0)), ((4, 6), (0,))), 3)
    assert computed(lazy).shape == (10, 0)


def test_promoting_the_output_to_complex_warns_at_the_call_alone():
    values = np.arange(12) * (1 + 2j)
    with pytest.warns(UserWarning, match="promoting"):
        lazy = fastops.dask.correlate(chunked(values, 4), [1, 2, 3], output=np.float64)
    assert_same(computed(lazy), ndimage.correlate(values, [1, 2, 3]))


def test_a_single_value_without_axes():
    assert fastops.dask.gaussian_filter(np.float32(3), 1).compute() == 3


def test_holes_are_filled_plane_by_plane():
    values = np.random.default_rng(0).random((4, 30, 30)) < 0.6
    found = fastops.dask.binary_fill_holes(chunked(values, (1, -1, -1)), axes=(1, 2)).compute()
    assert_same(found, ndimage.binary_fill_holes(values, axes=(1, 2)))
    assert (found != values).any()


def test_a_derivative_of_ones_own():
    def second(module):
        return lambda a, axis, *rest, gain: module.correlate1d(a, [gain, 0, -2, 0, gain], axis, *rest)

    values, options = np.arange(120).reshape(10, 12) ** 2, {"mode": "wrap", "extra_keywords": {"gain": 3}}
    lazy = fastops.dask.generic_laplace(chunked(values, 3), second(fastops.dask), **options)
    assert_same(lazy.compute(), ndimage.generic_laplace(values, second(ndimage), **options))


def test_a_derivative_that_rechunks_leaves_the_result_the_chunks_of_the_input():
    def whole_lines(a, axis, *rest):
        return fastops.dask.sobel(a.rechunk({axis: -1}), axis, *rest)

    values = np.arange(120).reshape(10, 12) ** 2
    lazy = fastops.dask.generic_laplace(chunked(values, 3), whole_lines)
    assert lazy.chunks == chunked(values, 3).chunks
    assert_same(computed(lazy), ndimage.generic_laplace(values, ndimage.sobel))
