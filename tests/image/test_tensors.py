import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastops import image
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

sides = st.integers(1, 130)


@given(
    shape=st.tuples(st.integers(1, 3), sides, sides, st.sampled_from([3, 1, 2, 4, 7])),
    dtype=st.sampled_from(["u1", "u2", "f4", "f8"]),
    layout=st.sampled_from(["NCHW", "nhwc"]),
    memory=st.sampled_from(list(LAYOUTS)),
    out=st.sampled_from([None, *LAYOUTS]),
)
def test_batches(tier, shape, dtype, layout, memory, out):
    batch = laid_out(noise(shape, dtype), memory)
    mean, std = np.linspace(0.4, 0.5, shape[3]), np.linspace(0.2, 0.3, shape[3])
    expected = (batch.astype(float) / 255 - mean) / std
    expected = expected.transpose(0, 3, 1, 2) if layout == "NCHW" else expected
    out = out and laid_out(np.full(expected.shape, np.nan, np.float32), out)
    result = image.to_tensor(batch, mean=mean, std=std, layout=layout, out=out)
    assert result is out or (result.dtype == np.float32 and result.flags.c_contiguous)
    np.testing.assert_allclose(result, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("shape", "expected"), [((4, 5), (1, 1, 4, 5)), ((4, 5, 3), (1, 3, 4, 5))])
def test_a_single_image_becomes_a_batch(shape, expected):
    result = image.to_tensor(np.full(shape, 3, np.uint8), mean=2, std=0.5, scale=2)
    np.testing.assert_array_equal(result, np.full(expected, 8, np.float32), strict=True)


def test_a_scale_of_zero_and_an_empty_batch():
    assert image.to_tensor(np.ones((1, 1)), mean=1, std=2, scale=0).tolist() == [[[[-0.5]]]]
    assert image.to_tensor(np.ones((0, 4, 5, 3)), mean=0, std=1).shape == (0, 3, 4, 5)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"mean": [0, 0]}, ValueError, "mean has 2 values, but the images have 3 channels"),
        ({"std": [1, 0, 1]}, ValueError, "std must not be 0"),
        ({"std": float("nan")}, ValueError, "std must be finite"),
        ({"mean": "0.5"}, TypeError, "mean must hold real numbers"),
        ({"scale": float("inf")}, ValueError, "scale must be finite"),
        ({"layout": "CHW"}, ValueError, "layout must be"),
        ({"out": np.empty((1, 4, 5, 3), np.float32)}, ValueError, "out has shape"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        image.to_tensor(np.ones((4, 5, 3), np.uint8), **{"mean": 0, "std": 1} | change)
