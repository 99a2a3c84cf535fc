import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastops.skimage import feature, filters
from tests.skimage.comparing import assert_same, compare
from tests.skimage.filter_inputs import KINDS, NDIMAGE_MODES, few, images, make, some, tolerance

pytestmark = pytest.mark.usefixtures("portable_scipy")

HOLED = [*KINDS, "holes"]


@few
@given(
    images((1, 2, 3), ("f8", "f4", "f2", "u1", "i2", "?"), HOLED),
    NDIMAGE_MODES,
    st.sampled_from([None, 0]),
    st.booleans(),
)
def test_sobel(tier, image, mode, axis, masked):
    mask = make("plateaus", image.shape, "?") if masked else None
    compare("filters.sobel", image, mask, axis=axis, mode=mode, cval=0.25)


@few
@given(
    images((2, 3), kinds=HOLED), st.sampled_from([0, 1, 2.5]), st.booleans(), st.sampled_from([None, 0, 1])
)
def test_unsharp_mask(tier, image, radius, preserve_range, channel_axis):
    compare("filters.unsharp_mask", image, radius, 1.5, preserve_range, channel_axis=channel_axis)


def test_unsharp_mask_counts_a_negative_channel_axis_from_the_end():
    image = make("noise", (9, 11, 3))
    assert_same(filters.unsharp_mask(image, channel_axis=-1)[..., 1], filters.unsharp_mask(image[..., 1]))


@some
@given(
    images(dtypes=("f8", "f4", "u1", "i2", "?"), kinds=HOLED),
    st.sampled_from([0, 0.7, 1, 3]),
    st.sampled_from([(None, None, False), (0, 0.5, False), (0.3, 0.8, True), (10, 60, False)]),
    st.booleans(),
    NDIMAGE_MODES,
)
def test_canny(tier, image, sigma, thresholds, masked, mode):
    mask = make("noise", image.shape) > 0.03 if masked else None
    compare("feature.canny", image, sigma, *thresholds[:2], mask, thresholds[2], mode=mode)


def test_canny_follows_a_fading_edge_across_tiles(tier):
    image = np.outer([0, 0, 0, 0.5, 1, 1, 1], np.linspace(1, 0.1, 2100))
    expected = np.zeros(image.shape, bool)
    expected[3, 1:-1] = True
    assert_same(feature.canny(image, 0, 0.3, 3.9, mode="nearest"), expected)
    assert_same(feature.canny(image.T, 0, 0.3, 3.9, mode="nearest"), expected.T)
    assert not feature.canny(image, 0, 0.3, 4.1, mode="nearest").any()


@few
@given(
    images((2, 3), kinds=HOLED),
    st.sampled_from([0.6, 1, 2]),
    NDIMAGE_MODES,
    st.sampled_from(["rc", "xy"]),
    st.sampled_from([None, False, True]),
)
def test_hessian_matrix(tier, image, sigma, mode, order, gaussian):
    compare("feature.hessian_matrix", image, sigma, mode, 0.5, order, gaussian, rtol=1e-20 if gaussian else 0)


@few
@given(images((2, 3), kinds=HOLED), NDIMAGE_MODES, st.sampled_from(["rc", "xy"]))
def test_structure_tensor_and_its_eigenvalues(tier, image, mode, order):
    elements = compare("feature.structure_tensor", image, 1.5, mode, 0, order)
    if elements and (len(elements) == 3 or np.isfinite(elements).all()):
        rtol = tolerance(image) * (len(elements) == 6)
        compare("feature.structure_tensor_eigenvalues", elements, rtol=rtol)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("gap", [0, 1e-13, 1e-8, 1e-4, 1])
def test_close_eigenvalues_keep_their_digits(tier, gap, scale):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((301, 3))
    values[:, 1] = values[:, 0] + gap * values[:, 1]
    values[::3, 2] = values[::3, 0] + gap * values[::3, 2]
    turns = np.linalg.qr(rng.standard_normal((301, 3, 3)))[0]
    matrices = scale * (turns * values[:, None]) @ turns.transpose(0, 2, 1)
    found = feature.hessian_matrix_eigvals(
        [matrices[None, None, :, i, j] for i, j in zip(*np.triu_indices(3), strict=True)]
    )
    errors = found[:, 0, 0].T / scale - np.sort(values)[:, ::-1]
    assert (np.abs(errors) <= 1e-14 * np.abs(values).max(axis=1, keepdims=True)).all()


def test_a_nan_spoils_only_its_own_eigenvalues(tier):
    elements = np.zeros((6, 1, 1, 8))
    elements[range(6), 0, 0, range(6)] = np.nan
    elements[0, 0, 0, 6] = 2
    found = feature.hessian_matrix_eigvals(elements)[:, 0, 0]
    assert np.isnan(found[:, :6]).all()
    np.testing.assert_allclose(found[:, 6:], [[2, 0], [0, 0], [0, 0]], rtol=1e-15)


@few
@given(
    images((2, 3), kinds=["photo", "noise"], least=4),
    NDIMAGE_MODES,
    st.booleans(),
    st.sampled_from([None, 0.1]),
)
def test_ridge_filters(tier, image, mode, black, gamma):
    options = {"sigmas": [1, 2.5], "black_ridges": black, "mode": mode}
    # The response is at most 1, but the rounding of 1 - exp(-x) does not shrink with it.
    theirs = pytest.importorskip("skimage.filters").frangi(image, gamma=gamma, **options)
    found = filters.frangi.__wrapped__(image, gamma=gamma, **options)
    np.testing.assert_allclose(found, theirs, rtol=0, atol=tolerance(image), strict=True)
    compare("filters.sato", image, rtol=tolerance(image), **options)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["plates", "saddle"])
def test_ridge_filters_where_an_eigenvalue_is_0_or_two_are_opposite(tier, kind, dtype):
    z, y, x = np.indices((6, 30, 30))
    volume = (np.sin((x + 2 * y + z) / 5) if kind == "plates" else (x - 15) ** 2 - (y - 15) ** 2).astype(
        dtype
    )
    for name in ("frangi", "sato"):
        compare(f"filters.{name}", volume, [1.5], rtol=tolerance(volume))


@pytest.mark.parametrize("kind", ["plateaus", "constant", "holes"])
def test_ridge_filters_decide_ties_alike_in_images(tier, kind):
    image = make(kind, (30, 200))
    compare("filters.frangi", image, [1, 2], rtol=1e-12)
    compare("filters.sato", image, [1, 2], rtol=1e-12)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((520, 517), "u1"),
        pytest.param((517, 520), "f4", marks=pytest.mark.slow),
        pytest.param((20, 120, 113), "f8", marks=pytest.mark.slow),
    ],
)
def test_arrays_that_are_large_enough_to_be_fused(shape, dtype):
    image = make("photo" if len(shape) == 2 else "noise", shape, dtype)
    compare("filters.sobel", image)
    compare("filters.unsharp_mask", image, 2)
    compare("feature.structure_tensor", image)
    elements = compare("feature.hessian_matrix", image, use_gaussian_derivatives=False)
    compare("filters.frangi", image, [1.5], rtol=tolerance(image))
    if image.ndim == 2:
        compare("feature.hessian_matrix_eigvals", elements)
        compare("filters.sato", image, [1.5])
        compare("feature.canny", image, 2)
        compare("feature.canny", image, 1, 0.5, 0.9, use_quantiles=True)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("feature.canny", (4, 4, 4), {}),
        ("feature.canny", (0, 4), {}),
        ("feature.canny", (4, 4), {"low_threshold": 0.5, "high_threshold": 0.1}),
        ("feature.canny", (4, 4), {"low_threshold": 2, "high_threshold": 3, "use_quantiles": True}),
        ("feature.canny", (4, 4), {"sigma": -1}),
        ("feature.structure_tensor", (4, 4), {"sigma": (1, 2, 3)}),
        ("feature.hessian_matrix", (4, 4), {"order": "yx"}),
        ("filters.frangi", (4,), {}),
        ("filters.sato", (4, 4), {"mode": "sideways"}),
        ("filters.sobel", (4, 4), {"mode": "sideways"}),
    ],
)
def test_mistakes_raise_the_same_types(name, shape, options):
    assert compare(name, np.zeros(shape), **options) is None
