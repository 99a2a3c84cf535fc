import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from fastops.skimage import feature, restoration
from tests.skimage.comparing import assert_same, compare
from tests.skimage.filter_inputs import PAD_MODES, few, images, make


@few
@given(images((2, 3), kinds=["noise"], least=5), st.integers(2, 5), st.booleans(), PAD_MODES)
def test_match_template(tier, image, side, pad_input, mode):
    template = make("noise", (3, side, 4)[-image.ndim :], image.dtype, seed=100)
    rtol = 1e-3 if image.dtype == np.float32 else 1e-9  # what scikit-image's running sums keep
    compare("feature.match_template", image, template, pad_input, mode, 0.5, rtol=rtol)


@pytest.mark.parametrize(("shape", "sides"), [((60, 70), (9, 12)), ((20, 24, 26), (9, 10, 11))])
def test_scores_keep_their_digits_on_an_offset_and_are_zero_on_plateaus(tier, shape, sides):
    image = 4000 + make("noise", shape)
    image[: sides[0] + 2] = 4000.1
    template = image[tuple(slice(-side, None) for side in sides)]
    windows = sliding_window_view(image - 4000, sides).reshape(*np.subtract(shape, sides) + 1, -1)[3:]
    windows, pattern = windows - windows.mean(-1, keepdims=True), (template - 4000).ravel()
    pattern -= pattern.mean()
    found = feature.match_template(image, template)
    assert not found[:3].any()
    assert_same(
        found[3:], windows @ pattern / np.linalg.norm(windows, axis=-1) / np.linalg.norm(pattern), 1e-12
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
@pytest.mark.parametrize(
    ("shape", "sides"),
    [
        ((50,), (4,)),
        ((900,), (801,)),
        ((40, 33), (3, 4)),
        ((90, 100), (21, 30)),
        ((9, 10, 11), (3, 2, 3)),
        ((24, 30, 33), (11, 12, 13)),
    ],
)
def test_richardson_lucy(tier, shape, sides, dtype):
    image, psf = make("photo", shape, dtype), make("noise", sides)
    options = {
        "clip": dtype != "u1",
        "filter_epsilon": 0.2 * (len(shape) == 2),
        "rtol": 1e-5 if dtype == "f4" else 1e-12,
    }
    compare("restoration.richardson_lucy", image, psf / psf.sum(), 3, **options)


@pytest.mark.parametrize("side", [3, 21])
def test_a_nan_spreads_by_one_psf_in_a_step(tier, side):
    image = make("noise", (90, 100))
    image[40, 50] = np.nan
    assert np.isnan(restoration.richardson_lucy(image, np.ones((side, side)), 1)).sum() == side**2


@pytest.mark.parametrize("name", ["feature.match_template", "restoration.richardson_lucy"])
def test_a_kernel_with_more_axes_is_a_mistake(name):
    assert compare(name, np.ones((5, 5)), np.ones((2, 2, 2))) is None
