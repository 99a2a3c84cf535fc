"""SLIC gives scikit-image's labels, pixel for pixel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops.runner.suites.pictures import PHOTO, picture
from tests.skimage.comparing import compare
from tests.skimage.filter_inputs import some
from tests.skimage.scenes import images, shapes

OPTIONS = {
    "compactness": st.sampled_from([0.05, 1, 30]),
    "max_num_iter": st.integers(1, 4),
    "sigma": st.just(0.8),
    "convert2lab": st.booleans(),
    "enforce_connectivity": st.booleans(),
    "min_size_factor": st.sampled_from([0, 1.5]),
    "max_size_factor": st.just(1.2),
    "slic_zero": st.booleans(),
    "start_label": st.just(0),
}


@some
@given(st.data(), shapes(2, 2, 3), st.sampled_from([(), (1,), (2,), (3,), (3,)]), st.integers(1, 60))
def test_slic(data, shape, channels, segments):
    spacing = st.tuples(*[st.sampled_from([0.3, 1, 2])] * len(shape))
    options = data.draw(st.fixed_dictionaries({}, optional={**OPTIONS, "spacing": spacing}))
    image = data.draw(images((*shape, *channels), ("u1", "u2", "i2", "f4", "f8")))
    compare("segmentation.slic", image, segments, channel_axis=-1 if channels else None, **options)


@pytest.mark.parametrize(
    "dtype", ["u1", *(pytest.param(one, marks=pytest.mark.slow) for one in ("f4", "f8"))]
)
def test_a_photograph_on_any_number_of_threads(dtype):
    pytest.importorskip("skimage")
    photo = picture(PHOTO, (200, 300, 3), dtype, np.random.default_rng(0))
    with fastops.use_threads(1):
        compare("segmentation.slic", photo, 20)
    with fastops.use_threads(3):
        compare("segmentation.slic", np.moveaxis(photo, 2, 0), 200, slic_zero=True, channel_axis=0)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (np.ones((4, 4)), {}),
        (np.full((4, 4, 3), np.nan), {}),
        (np.ones((4, 4, 2)), {"convert2lab": True}),
        (np.ones((4, 4, 3)), {"start_label": 2}),
    ],
)
def test_mistakes_have_scikit_images_errors(image, options):
    assert compare("segmentation.slic", image, **options) is None
