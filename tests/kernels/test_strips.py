"""The seams between vectors, tiles, bands and threads leave no trace, and scratch memory stays small."""

import numpy as np
import pytest

import fastops
from fastops import image, ndimage
from fastops.runner.references.borders import MODES
from fastops.runner.references.filters import bell, correlation, separable
from tests.allocations import peak_memory
from tests.inputs import noise

KERNEL = noise((5, 5), float) / 1250
SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


def dense(weights):
    return lambda a, mode: correlation(a, weights.reshape((*weights.shape, 1)[: a.ndim]), mode)


def lines(weights):
    return lambda a, mode: separable(a, [weights, weights], mode)


# name: (ours, the reference)
FILTERS = {
    "gaussian 1": (lambda a, **options: image.gaussian_blur(a, 1, **options), lines(bell(1))),
    "gaussian 3": (lambda a, **options: image.gaussian_blur(a, 3, **options), lines(bell(3))),
    "box 3": (lambda a, **options: image.box_blur(a, 3, **options), lines(np.ones(3) / 3)),
    "box 19": (lambda a, **options: image.box_blur(a, 19, **options), lines(np.ones(19) / 19)),
    "3x3": (lambda a, **options: image.convolve(a, KERNEL[2::-1, 2::-1], **options), dense(KERNEL[:3, :3])),
    "5x5": (lambda a, **options: image.convolve(a, np.flip(KERNEL), **options), dense(KERNEL)),
    "sparse": (lambda a, **options: image.convolve(a, np.flip(SOBEL) / 8, **options), dense(SOBEL / 8)),
}


def assert_close(result, exact):
    if result.dtype.kind == "u":
        np.testing.assert_allclose(result, exact.clip(0, np.iinfo(result.dtype).max), rtol=0, atol=0.6)
    else:
        np.testing.assert_allclose(result, exact, rtol=0, atol=1e-3 if result.itemsize == 4 else 1e-11)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_widths_around_every_block_of_vectors(tier, name, dtype):
    ours, reference = FILTERS[name]
    for width in [*range(1, 20), *(n + d for n in (24, 32, 48, 64, 96, 128, 256, 512) for d in (-1, 0, 1))]:
        pixels = noise((26 + width % 4, width), dtype)
        frame = np.full((len(pixels) + 2, width + 2), 77, dtype)
        assert_close(ours(pixels, out=frame[1:-1, 1:-1]), reference(pixels, "reflect"))
        frame[1:-1, 1:-1] = 77
        assert (frame == 77).all()


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    ("shape", "dtype"), [((31, 6001, 3), "f4"), ((30, 9001), "f8"), ((25, 33_001), "u1"), ((531, 530), "f4")]
)
@pytest.mark.native  # too slow to emulate
def test_several_tiles_and_bands(tier, name, shape, dtype):
    ours, reference = FILTERS[name]
    pixels = noise(shape, dtype)
    mode = MODES[(list(FILTERS).index(name) + shape[0]) % len(MODES)]
    exact = reference(pixels, mode)
    with fastops.use_threads(3):
        assert_close(ours(pixels, mode=mode), exact)
        assert_close(ours(pixels, mode=mode, out=pixels), exact)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_integer_boxes_read_the_rows_where_they_lie(tier, mode, dtype):
    for shape, size in [
        ((23, 515), (1, 4)),
        ((26, 173, 3), (4, 3)),
        ((21, 600), (9, 1)),
        ((37, 530), (13, 12)),
    ]:
        pixels = noise(shape, dtype)
        exact = separable(pixels, [np.ones(n) / n for n in size], mode, 201)
        assert_close(image.box_blur(pixels, size, mode=mode, cval=201), exact)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_the_fused_laplacian_equals_its_two_terms(tier, dtype, axes):
    def second(a, axis, *rest):
        return ndimage.correlate1d(a, [1, -2, 1], axis, *rest)

    for i, shape in enumerate([(1, 1), (2, 15), (7, 17, 3), (9, 65), (30, 9001)]):
        pixels, options = noise(shape, dtype), {"mode": (MODES[i], MODES[i - 1]), "cval": 3, "axes": axes}
        pixels.flat[40::97] = np.inf
        np.testing.assert_array_equal(
            ndimage.laplace(pixels, **options), ndimage.generic_laplace(pixels, second, **options)
        )


OPERATORS = {name: ours for name, (ours, _) in FILTERS.items()} | {
    "gradients": lambda a: tuple(image.sobel_gradients(a)),
    "gaussian_laplace": lambda a: ndimage.gaussian_laplace(a, 1, axes=(0, 1)),
    "volume": lambda a: ndimage.uniform_filter(a.reshape(19, 21, -1), 5),
    "line": lambda a: ndimage.gaussian_filter(a.ravel(), 2),
    "statistics": lambda a: tuple(image.statistics(a)),
    "standardize": lambda a: image.standardize(a, axis=(0, 1)),
    "to_tensor": lambda a: image.to_tensor(a, mean=0.4, std=0.3),
}


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_the_thread_count_changes_no_bit(tier, name, dtype):
    pixels = noise((399, 341, 3), dtype)
    results = set()
    for threads in (1, 2, 7):
        with fastops.use_threads(threads):
            results.add(np.asarray(OPERATORS[name](pixels)).tobytes())
    assert len(results) == 1


@pytest.mark.native
@pytest.mark.parametrize("dtype", ["u1", "f4", ">f8"])
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    "operator",
    [
        lambda a, out: ndimage.gaussian_filter(a, 2, output=out),
        lambda a, out: ndimage.gaussian_filter(a.T, 2, output=out.T),
        lambda a, out: ndimage.uniform_filter(a, 15, output=out),
        lambda a, out: ndimage.convolve(a, KERNEL, output=out),
        lambda a, out: ndimage.sobel(a, output=out),
        lambda a, out: ndimage.laplace(a, output=out),
        lambda a, out: ndimage.gaussian_gradient_magnitude(a, 2, output=out),
        lambda a, out: image.box_blur(a, 15, out=out),
    ],
)
def test_scratch_memory_is_a_few_rows_per_thread(operator, dtype, in_place):
    pixels = np.ones((4000, 500), dtype)
    out = pixels if in_place else np.empty_like(pixels)
    with fastops.use_threads(2):
        peak = peak_memory(lambda: operator(pixels, out))
    row = pixels.shape[1] * 8
    assert row < peak < 2 * 80 * row


@pytest.mark.native
@pytest.mark.parametrize(
    ("shape", "operator", "mebibytes"),
    [
        ((700, 1500, 3), lambda a: image.gaussian_blur(a, 100, out=a), 4),
        ((1000, 1000, 2), lambda a: ndimage.gaussian_filter(a[..., 0], 1, output=a[..., 1]), 1),
        ((20_000, 30), lambda a: ndimage.uniform_filter1d(a, 10_000, axis=0, output=a), 8),
    ],
)
def test_scratch_memory_in_awkward_cases(shape, operator, mebibytes):
    pixels = np.ones(shape, np.float32)
    with fastops.use_threads(1):
        assert peak_memory(lambda: operator(pixels)) < mebibytes << 20
    np.testing.assert_allclose(pixels, 1, rtol=1e-5)
