import numpy as np
import pytest
from hypothesis import given, settings

import fastops
import fastops.dask as lazy
from fastops import elementwise, image
from fastops import ndimage as ndi
from tests.dask.calls import WINDOWED, arguments, in_memory, pick
from tests.dask.chunking import chunked, computed, cuts, generators, store, unreadable

pytestmark = pytest.mark.peer
VALUES = np.random.default_rng(0).random((60, 70), np.float32)
RAMP = np.linspace(0, 1, 70)
NOT_FUSED = ("binary_fill_holes", "binary_propagation", "generic", "non_maximum")


def harris(a, k=0.05):
    gx, gy = ndi.sobel(a, 1), ndi.sobel(a, 0)
    xx, xy, yy = (ndi.gaussian_filter(p, 1) for p in (gx * gx, gx * gy, gy * gy))
    return xx * yy - xy * xy - k * (xx + yy) ** 2


def writes(a):
    b = ndi.median_filter(a, 7, mode="wrap")
    b *= a.shape[0]
    b[a > 0.9] = 0
    np.sqrt(b, out=b, where=a < 0.5)
    out = np.zeros_like(a, np.int16)
    ndi.uniform_filter(b, 3, output=out, mode="mirror")
    return np.where(out > 9, out, -1).clip(0, 20).astype(np.uint8)


def broadcasts(a):
    rows = ndi.maximum_filter1d(a.max(axis=1), 9)[:, None]
    return ndi.laplace(a * RAMP - rows) + (rows * a[0]) / a.max()


def slices(a):
    smooth = ndi.gaussian_filter(a, 1)
    return ndi.minimum_filter((smooth[1:] - smooth[:-1]).T, 3)


def mixed(a):
    edges = image.sobel_gradients(elementwise.exp(a)).magnitude
    mask = ndi.binary_opening(edges > 1, iterations=2)
    return (ndi if a is VALUES else lazy).distance_transform_edt(mask) + a


def long_loop(a):
    for _ in range(520):
        a = a * 0.99 + 0.01
    return a


@pytest.mark.parametrize("function", [harris, writes, broadcasts, slices, mixed, long_loop])
def test_results_equal_those_in_memory(function):
    import cloudpickle as pickle

    found = fastops.fuse(function)(chunked(VALUES, ((31, 2, 27), (40, 30))))
    np.testing.assert_array_equal(computed(pickle.loads(pickle.dumps(found))), function(VALUES), strict=True)


@pytest.mark.parametrize("name", [name for name in WINDOWED if not name.startswith(NOT_FUSED)])
def test_every_filter_has_its_halo(name):
    @settings(max_examples=max(settings().max_examples // 20, 2))
    @given(generators)
    def check(rng):
        values = (rng.random((33, 40)) * 200 * (rng.random((33, 40)) > 0.2)).astype(
            pick(rng, "u1", "f4", "f8")
        )
        options = arguments(rng, name, 2)

        def twice(a):
            result = in_memory(name)(a, **options)
            return result.magnitude if name == "sobel_gradients" else in_memory(name)(result, **options)

        try:
            wanted = twice(values)
        except (RuntimeError, TypeError, ValueError):
            return
        found = computed(fastops.fuse(twice)(chunked(values, cuts(rng, values.shape))))
        tolerance = 0 if hasattr(ndi, name) else 1 if wanted.dtype.kind == "u" else 1e-2
        assert found.dtype == wanted.dtype
        np.testing.assert_allclose(found.astype(float), wanted, 0, tolerance)

    check()


def test_a_box_blur_of_integers():
    values, blur = (
        (VALUES * 255).astype(np.uint8),
        fastops.fuse(lambda a: image.box_blur(a, (4, 7), mode="wrap")),
    )
    np.testing.assert_array_equal(computed(blur(chunked(values, 25))), blur(values), strict=True)


def test_filters_by_fft():
    values = np.random.default_rng(0).random((500, 400), np.float32)
    kernel = np.random.default_rng(1).random((41, 50)) / 1000
    for function in lambda a: image.convolve(a, kernel), lambda a: image.gaussian_blur(a, (50, 1)):
        np.testing.assert_allclose(
            fastops.fuse(function)(chunked(values, 220)).compute(), function(values), 3e-5
        )


def test_a_stage_is_one_task_for_each_chunk_with_one_halo(monkeypatch):
    from fastops._fusion.evaluation import Evaluator

    values, stages, run = np.random.default_rng(0).random((1040, 520)), [], Evaluator._run_stage

    def watch(self, graph, schedule, outputs):
        stages.append(outputs[0].shape)
        return run(self, graph, schedule, outputs)

    monkeypatch.setattr(Evaluator, "_run_stage", watch)
    found = fastops.fuse(harris)(chunked(values, 520))
    assert len(found.__dask_graph__()) == 2 * 3  # the input, its faces and the result
    np.testing.assert_array_equal(found.compute(), harris(values))
    assert stages == [(520 + 1 + 4, 520)] * 2


def test_several_results_share_a_stage_and_nothing_is_computed_early():
    @fastops.fuse
    def both(a, b):
        smooth = ndi.gaussian_filter(a, 1) - b
        return {"mask": smooth > 0, "parts": (smooth, smooth.max()), "same": a}

    both(unreadable(), b=unreadable(chunks=7))
    found, wanted = both(chunked(VALUES, 25), b=chunked(VALUES, 40)), both(VALUES, VALUES)
    np.testing.assert_array_equal(computed(found["mask"]), wanted["mask"])
    np.testing.assert_array_equal(computed(found["parts"][0]), wanted["parts"][0])
    assert found["parts"][1].compute() == wanted["parts"][1]


def test_a_stored_array_is_not_held_for_a_reduction():
    import dask.callbacks
    import zarr

    values, held = np.random.default_rng(0).random((200, 8)), []
    stored, target = chunked(zarr.create_array({}, data=values, chunks=(2, 8)), (2, 8)), np.empty_like(values)

    def count(key, result, graph, state, worker):
        held.append(sum(getattr(one, "shape", None) == (2, 8) for one in state["cache"].values()))

    with dask.callbacks.Callback(posttask=count):
        store(fastops.fuse(lambda a: (b := a * a) / b.max())(stored), target, scheduler="sync")
    assert max(held) < 25
    np.testing.assert_array_equal(target, values**2 / (values**2).max())


def write_under_a_view(a):
    b = a + 1
    view = b[1:]
    b += 1
    return view


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda a: ndi.label(a > 0.5), TypeError, "namesake in fastops.dask"),
        (lambda a: ndi.binary_erosion(a, iterations=0), ValueError, "no bounded window"),
        (lambda a: ndi.binary_erosion(a, mask=VALUES > 0.5), TypeError, "fastops.dask"),
        (lambda a: ndi.gaussian_filter(a, 1, nan_policy="omit"), TypeError, "fastops.dask"),
        (lambda a: np.add(a, 1, out=a), ValueError, "cannot write"),
        (write_under_a_view, ValueError, "cannot write"),
        (lambda a: np.add(a, 1, out=np.empty_like(VALUES)), TypeError, "NumPy array cannot take"),
        (lambda a: (a + 1).__setitem__(0, 1), TypeError, "can assign only"),
    ],
)
def test_what_cannot_be_done_by_chunks_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        fastops.fuse(function)(unreadable(VALUES.shape, 30))


def test_a_reduction_takes_empty_chunks():
    values = np.random.default_rng(0).random((7, 7))
    scaled = fastops.fuse(lambda a: (a - np.min(a)) / (a + 1).max())
    np.testing.assert_array_equal(computed(scaled(chunked(values, ((6, 1, 0), (1, 0, 6))))), scaled(values))
