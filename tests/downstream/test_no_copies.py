"""Other libraries' arrays are read, and written, where they lie. tracemalloc sees NumPy's memory and ours."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import elementwise, image, ndimage, nn

SHAPE = (2, 16, 128, 192)
ONES = np.ones(16, "f4")
WEIGHT = np.random.default_rng(1).random((16, 16, 1, 1), "f4")
CONV, LINEAR = nn.Conv2d(WEIGHT), nn.Linear(np.ones((16, 192), "f4"))

ANY_ORDER = {
    "gaussian_filter": lambda x, out: ndimage.gaussian_filter(x, 1, output=out, axes=(2, 3)),
    "standardize": lambda x, out: image.standardize(x, out=out),
    "add": lambda x, out: elementwise.add(x, x, out=out),
    "gelu": lambda x, out: nn.gelu(x, out=out),
    "softmax": lambda x, out: nn.softmax(x, 1, out=out),
    "conv2d": lambda x, out: CONV(x, residual=x, out=out),
    "max_pool2d": lambda x, out: nn.max_pool2d(x, 2, out=out),
    "global_avg_pool": lambda x, out: nn.global_avg_pool(x, out=out),
    "batch_norm": lambda x, out: nn.batch_norm(x, ONES, ONES, out=out),
    "group_norm": lambda x, out: nn.group_norm(x, 4, out=out),
}
OPERATORS = {
    **ANY_ORDER,
    "gaussian_blur": lambda x, out: image.gaussian_blur(x, 1, out=out),
    "to_tensor": lambda x, out: image.to_tensor(x, mean=0.5, std=2.0, layout="NHWC", out=out),
    "layer_norm": lambda x, out: nn.layer_norm(x, out=out),
    "linear": lambda x, out: LINEAR(x, out=out),
}


@pytest.fixture
def values(name):
    shapes = {"gaussian_blur": (1024, 256, 3), "gaussian_filter": (2, 16, 256, 192)}  # its rows are float64
    return np.random.default_rng(0).random(shapes.get(name, SHAPE), "f4")


def traced(call):
    """The result, and the most memory that the call held."""
    with fastops.use_threads(1):
        tracemalloc.start()
        try:
            return call(), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def check(name, x, values, make_out=None):
    """Besides a new result, the call may take a fifth of the input's size."""
    wanted = OPERATORS[name](values, None)
    out = make_out and make_out(wanted.shape)
    found, peak = traced(lambda: OPERATORS[name](x, out))
    assert found is out or (out is None and type(found) is np.ndarray)
    assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
    assert peak - (out is None) * found.nbytes < values.nbytes / 5


def channels_last(array):
    return np.ascontiguousarray(np.moveaxis(array, 1, -1)).transpose(0, 3, 1, 2)


@pytest.mark.parametrize("name", ["layer_norm"])
def test_a_copy_would_be_noticed(name, values):
    with pytest.raises(AssertionError, match="nbytes"):
        check(name, np.asfortranarray(values), values)


@pytest.mark.native
@pytest.mark.parametrize("name", OPERATORS)
def test_memory_maps_are_read_and_written_in_place(name, values, tmp_path):
    np.save(tmp_path / "in.npy", values)
    mapped = np.load(tmp_path / "in.npy", mmap_mode="r")
    check(name, mapped, values)
    check(name, mapped, values, lambda shape: np.memmap(tmp_path / "out", "f4", "w+", shape=shape))
    assert_array_equal(np.fromfile(tmp_path / "out", "f4"), OPERATORS[name](values, None).ravel())


@pytest.mark.parametrize("name", ["gaussian_filter", "add", "gelu", "conv2d"])
def test_a_read_only_map_is_refused_as_output(name, values, tmp_path):
    np.save(tmp_path / "in.npy", values)
    with pytest.raises(ValueError, match="read-only"):
        OPERATORS[name](values, np.load(tmp_path / "in.npy", mmap_mode="r"))


@pytest.mark.native
@pytest.mark.parametrize("name", ANY_ORDER)
def test_channels_last_memory_is_read_and_written_in_place(name, values):
    check(name, channels_last(values), values, lambda shape: channels_last(np.zeros(shape, "f4")))


@pytest.mark.parametrize("shape", [(5, 6, 7), (2, 5, 6, 7)])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_new_results_are_contiguous_whatever_the_inputs_memory(shape, layout):
    x = np.random.default_rng(0).random(shape, "f4")
    axes = (-1, -3) if layout == "NHWC" else (-3, -1)
    turned, channels = np.moveaxis(np.moveaxis(x, *axes).copy(), *axes[::-1]), x.shape[axes[0]]
    conv = nn.Conv2d(np.random.default_rng(1).random((channels, channels, 3, 3), "f4"), padding=1)
    calls = [
        nn.relu,
        nn.softmax,
        lambda x, **out: conv(x, residual=x, layout=layout, **out),
        lambda x, **out: conv(x, residual=np.ones(shape, "f4"), layout=layout, **out),
        lambda x, **out: nn.avg_pool2d(x, (2, 3), padding=1, ceil_mode=True, layout=layout, **out),
    ]
    calls += [lambda x, **out: nn.group_norm(x, 1, layout=layout, **out)] * (x.ndim == 4)
    for call in calls:
        wanted, found = call(x), call(turned)
        assert found.flags.c_contiguous
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
        same = turned.copy("K")
        for out in (np.empty_like(wanted), np.empty_like(wanted, order="F"), same):
            if out.shape == wanted.shape:
                assert call(same, out=out) is out
                assert_allclose(out, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("channels", "filters"), [(3, 48), (48, 3)])
def test_the_smaller_of_input_and_result_is_converted(channels, filters):
    x = np.random.default_rng(0).random((1, channels, 128, 192), "f4")
    conv, turned = nn.Conv2d(np.ones((filters, channels, 1, 1), "f4")), channels_last(x)
    found, peak = traced(lambda: conv(turned))
    assert_allclose(found, conv(x), rtol=1e-5)
    assert peak - found.nbytes < max(x.nbytes, found.nbytes) / 2


def test_a_subclass_of_conv2d_is_called_once():
    class Doubled(nn.Conv2d):
        def __call__(self, x):
            return 2 * super().__call__(x)

    x = np.random.default_rng(0).random((1, 16, 5, 6), "f4")
    assert_allclose(Doubled(WEIGHT)(channels_last(x)), 2 * CONV(x), rtol=1e-5)


@pytest.mark.peer
@pytest.mark.parametrize("name", OPERATORS)
def test_torch_tensors_are_not_copied(name, values):
    import torch

    check(name, torch.tensor(values), values)
    if name in ANY_ORDER:
        last = {"memory_format": torch.channels_last}
        x = torch.tensor(values).contiguous(**last)
        check(name, x, values, lambda shape: torch.empty(shape, **last).numpy())


@pytest.mark.peer
@pytest.mark.parametrize("name", ["gaussian_filter", "standardize", "add", "gelu", "conv2d"])
def test_a_tensor_that_records_gradients_is_refused_until_it_stops(name, values):
    import torch

    x = torch.tensor(values, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"requires grad.*detach"):
        OPERATORS[name](x, None)
    check(name, x.detach(), values)
    with torch.no_grad():
        check(name, x, values)


@pytest.mark.peer
@pytest.mark.parametrize("name", OPERATORS)
def test_xarrays_are_not_copied(name, values):
    import xarray

    check(name, xarray.DataArray(values), values)


@pytest.mark.native
@pytest.mark.parametrize("mode", ["L", "I;16", "F", "RGB", "RGBA"])
def test_a_pillow_image_costs_only_pillows_own_export(mode):
    from PIL import Image

    picture = Image.effect_noise((800, 600), 40).convert(mode)
    pixels, export = traced(lambda: np.asarray(picture))
    for operator in (
        lambda x, out: ndimage.uniform_filter(x, 3, output=out, axes=(0, 1)),
        lambda x, out: image.gaussian_blur(x, 1, out=out),
        lambda x, out: image.to_tensor(x, mean=0.5, std=2.0, out=out),
        lambda x, out: elementwise.multiply(x, np.float32(2), out=out),
        *[lambda x, out: nn.relu(x, out=out)] * (mode == "F"),
    ):
        wanted = operator(pixels, None)
        out, exports = np.empty_like(wanted), []

        class Counted:
            @property
            def __array_interface__(self, exports=exports):
                exports.append(1)
                return picture.__array_interface__

        assert_array_equal(operator(Counted(), out), wanted)
        assert len(exports) == 1
        assert traced(lambda: operator(picture, out))[1] < export + pixels.nbytes / 5  # noqa: B023
        assert traced(lambda: operator(pixels, out))[1] < pixels.nbytes / 2  # noqa: B023
