import inspect
import pickle

import numpy as np
import pytest

import fastops.dask
from fastops import ndimage
from tests.dask.calls import GEOMETRIC, OF_OBJECTS, WINDOWED, arguments, in_memory
from tests.dask.chunking import chunked, unreadable
from tests.processes import python

VALUES = np.random.default_rng(0).random((12, 14))


def test_every_windowed_operator_of_ndimage_is_there():
    families = ("_binary", "_correlation", "_derivatives", "_grey", "_rank", "_smoothing")
    wanted = {name for name in ndimage.__all__ if getattr(ndimage, name).__module__.endswith(families)}
    assert wanted - set(WINDOWED) == {"generate_binary_structure", "iterate_structure"}


def test_the_signatures_are_those_in_memory():
    def parameters(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    for name in fastops.dask.__all__:
        function = getattr(fastops.dask, name)
        ours = [one for one in parameters(function) if one[0] != "output_chunks"]
        assert ours == [one for one in parameters(in_memory(name)) if one[0] != "out"]
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.native
def test_without_dask_the_error_comes_on_use_and_names_the_extra():
    code = """
import sys; sys.modules["dask"] = None
import fastops
assert "fastops.dask" not in sys.modules
median_filter = fastops.dask.median_filter
print("imported"); median_filter([1.0], 3)
"""
    done = python(code, check=False)
    assert done.stdout == "imported\n"
    assert "ImportError: fastops.dask needs dask.array" in done.stderr
    assert "the extra 'dask'" in done.stderr


@pytest.mark.peer
@pytest.mark.parametrize("name", fastops.dask.__all__)
def test_nothing_is_computed_before_it_is_asked_for(name):
    import dask

    options = arguments(np.random.default_rng(0), name, 2) if name in WINDOWED else GEOMETRIC.get(name, {})
    options = {key: value for key, value in options.items() if not key.startswith(("origin", "output"))}
    options |= {"min": 0, "max": 1, "bins": 2} if name == "histogram" else {}
    dtype = np.int32 if name in OF_OBJECTS else np.float32
    result = getattr(fastops.dask, name)(unreadable(chunks=-1, dtype=dtype), **options)
    with pytest.raises(AssertionError, match="a chunk was computed"):
        dask.compute(result, scheduler="sync")


@pytest.mark.peer
@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("gaussian_filter", {"sigma": (1, 2, 3)}, RuntimeError, "sigma has 3 values"),
        ("gaussian_filter", {"sigma": 1, "mode": "edge"}, RuntimeError, "mode is 'edge'"),
        ("gaussian_filter", {"sigma": 1, "cval": "x"}, TypeError, "cval must be"),
        ("gaussian_filter", {"sigma": 1, "output": VALUES}, TypeError, "output must be a dtype"),
        ("gaussian_filter", {}, TypeError, r"gaussian_filter\(\): missing .* 'sigma'"),
        ("gaussian_laplace", {"sigma": 1, "depth": 2}, TypeError, "'depth'"),
        ("rank_filter", {"rank": 9, "size": 3}, RuntimeError, "rank is 9"),
        ("uniform_filter", {"origin": 2}, ValueError, "invalid origin 2"),
        ("binary_erosion", {"mask": VALUES.T}, RuntimeError, r"not \(14, 12\) and \(12, 14\)"),
        ("binary_erosion", {"iterations": 0}, ValueError, "no bounded window"),
        ("binary_closing", {"iterations": -1}, ValueError, "no bounded window"),
        ("binary_propagation", {"structure": np.ones((5, 5))}, ValueError, r"rechunk\({0: -1, 1: -1}\)"),
        ("binary_fill_holes", {"axes": 1, "origin": 1}, ValueError, r"rechunk\({1: -1}\)"),
        ("generic_laplace", {"derivative2": lambda a, *_: a.compute()}, TypeError, "derivative2 must"),
        ("generic_laplace", {"derivative2": lambda a, *_: a[1:]}, TypeError, "derivative2 must"),
        ("box_blur", {"size": 3, "out": VALUES}, TypeError, "'out'"),
        ("convolve_image", {"kernel": [1, 2]}, ValueError, "kernel has shape"),
        ("normalize", {"axis": 2}, np.exceptions.AxisError, "axis 2"),
    ],
)
def test_bad_arguments_fail_as_the_graph_is_built(name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(fastops.dask, name)(unreadable(), **options)


@pytest.mark.peer
def test_bad_arrays_fail_as_the_graph_is_built():
    with pytest.raises(ValueError, match="input has chunks of unknown size"):
        fastops.dask.sobel(
            unreadable(chunks=-1).map_blocks(np.copy, chunks=((np.nan,), (14,)), meta=VALUES[:0, :0])
        )
    with pytest.raises(TypeError, match="image has dtype int32"):
        fastops.dask.standardize(unreadable(dtype=np.int32))
    with pytest.raises(ValueError, match=r"not \(H, W\) or \(H, W, C\)"):
        fastops.dask.gaussian_blur(unreadable((9,)), 1)
    with pytest.raises(TypeError, match="output must be a dtype"):
        fastops.dask.sobel(unreadable(), output=unreadable())


@pytest.mark.peer
def test_a_warning_comes_from_the_call_and_not_from_the_tasks():
    with pytest.warns(UserWarning, match="ignoring size"):
        lazy = fastops.dask.median_filter(chunked(VALUES, 5), 9, np.eye(3))
    np.testing.assert_array_equal(lazy.compute(), ndimage.median_filter(VALUES, footprint=np.eye(3)))
    with pytest.warns(UserWarning, match="promoting"):
        lazy = fastops.dask.uniform_filter(chunked(VALUES * 1j, 5), output=np.float32)
    assert lazy.compute().dtype == np.complex64


@pytest.mark.peer
def test_calls_keep_their_own_arguments():
    lazy, weights = chunked(VALUES, 5), np.ones(3)
    first = fastops.dask.correlate(lazy, weights, axes=iter([1]))
    assert first.name == fastops.dask.correlate(lazy, np.ones(3), axes=(1,)).name
    weights[0] = 3
    difference = fastops.dask.correlate(lazy, chunked(weights, 2), axes=(1,)) - first
    np.testing.assert_allclose(difference.compute(), ndimage.correlate1d(VALUES, [2, 0, 0]), atol=1e-13)


@pytest.mark.peer
def test_a_corner_of_the_result_reads_only_its_neighbours():
    read = set()

    def record(block, block_id):
        read.add(block_id)
        return block

    lazy = chunked(VALUES, 3).map_blocks(record, meta=VALUES[:0, :0])
    fastops.dask.median_filter(lazy, (3, 1))[:3, :3].compute()
    assert read == {(0, 0), (1, 0)}


@pytest.mark.peer
def test_a_task_takes_one_thread(monkeypatch):
    from fastops._kernels.filters import drivers as filters
    from fastops._kernels.measure import drivers as measure

    seen = set()

    def watch(module, name):
        driver = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a: seen.add((name, fastops.get_num_threads())) or driver(*a)
        )

    lazy = fastops.dask.standardize(fastops.dask.gaussian_filter(chunked(VALUES, 5), 1))
    for driver in (
        (filters, "correlate_separable"),
        (measure, "measure_moments"),
        (measure, "rescale_by_moments"),
    ):
        watch(*driver)
    with fastops.use_threads(4):
        lazy.compute(scheduler="threads")
        lazy.compute(scheduler="sync")
    assert seen == {("correlate_separable", 1), ("measure_moments", 1), ("rescale_by_moments", 1)}


@pytest.mark.peer
@pytest.mark.parametrize("nest", [np.asarray, lambda plane: [plane]], ids=["array", "list of arrays"])
def test_a_kernel_and_its_transpose_are_told_apart(nest):
    kernel = np.arange(9.0).reshape(3, 3)
    values = VALUES if nest is np.asarray else VALUES[None]
    across, down = (fastops.dask.correlate(chunked(values, 5), nest(one)) for one in (kernel, kernel.T))
    wanted = ndimage.correlate(values, nest(kernel - kernel.T))
    np.testing.assert_allclose((across - down).compute(), wanted, atol=1e-13)


@pytest.mark.peer
def test_arguments_that_cannot_be_pickled():
    lazy = chunked(VALUES, 5)
    found = fastops.dask.correlate1d(lazy, memoryview(np.ones(3)))
    assert found.name == fastops.dask.correlate1d(lazy, np.ones(3)).name
    found = fastops.dask.maximum_filter(lazy, {"y": 3, "x": 5}.values())
    np.testing.assert_array_equal(found.compute(), ndimage.maximum_filter(VALUES, (3, 5)))


@pytest.mark.peer
def test_stored_and_lazy_arguments_are_read_by_the_call_alone():
    import zarr

    reads, lazy = [], chunked(VALUES, 5)
    stored = zarr.create_array({}, data=np.ones(3))
    sigma = chunked(np.ones(1), 1).map_blocks(lambda one: reads.append(1) or one, meta=np.ones(0))[0]
    found = fastops.dask.gaussian_filter(fastops.dask.correlate1d(lazy, stored), [sigma, 2])
    stored[:] = 0
    wanted = ndimage.gaussian_filter(ndimage.correlate1d(VALUES, np.ones(3)), [1, 2])
    np.testing.assert_allclose(found.compute(), wanted, atol=1e-13)
    assert len(reads) == 1


@pytest.mark.peer
def test_a_result_can_be_pickled_persisted_and_rechunked():
    lazy = fastops.dask.normalize(fastops.dask.sobel(chunked(VALUES, 5).rechunk(4) + chunked(VALUES, 4)))
    wanted = fastops.image.normalize(ndimage.sobel(2 * VALUES))
    for form in pickle.loads(pickle.dumps(lazy)), lazy.persist(), lazy.rechunk(7):
        np.testing.assert_allclose(form.compute(), wanted, atol=1e-14)
