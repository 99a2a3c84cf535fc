import warnings

import numpy as np
import pytest
from hypothesis import given, settings

import fastops.dask as lazy
from fastops import ndimage
from tests.dask.calls import pick
from tests.dask.chunking import Stored, chunked, computed, cuts, generators, store

pytestmark = pytest.mark.peer
MODES = ["constant", "grid-constant", "nearest", "reflect", "mirror", "wrap", "grid-wrap"]


def geometry(rng, name, shape):
    """Return arguments that often put coordinates on samples, halfway between them, or far outside."""
    ndim = len(shape)

    def each(*choices):
        return [pick(rng, *choices) for _ in shape]

    offset = [pick(rng, 0, 0.5, -1, n - 1, rng.normal() * 3, rng.normal() * 2 * n) for n in shape]
    if name == "zoom":
        return {"zoom": each(1, 1, 2, 0.5, 0.1, rng.uniform(0.3, 1.5)), "grid_mode": pick(rng, False, True)}
    if name == "shift":
        return {"shift": offset}
    if name == "rotate":
        angle = pick(rng, 45, 90, 180, 30, rng.uniform(-180, 180))
        return {"angle": angle, "axes": rng.permutation(ndim)[:2].tolist(), "reshape": pick(rng, False, True)}
    out = rng.integers(1, 40, pick(rng, ndim, ndim, ndim, 1, ndim + 2 * (ndim == 1))).tolist()
    matrices = [rng.normal(size=(ndim, len(out))), rng.integers(-4, 5, (ndim, len(out))) / pick(rng, 2, 10)]
    if len(out) == ndim:
        matrices += [each(1, -1, 0, 0.3, 2.5), np.diag(each(1, -1, 0.7))]
    return {"matrix": pick(rng, *matrices), "offset": offset, "output_shape": out}


def compare(rng, name, orders):
    ndim = rng.integers(1 + (name == "rotate"), 4)
    shape = [
        int(rng.integers(rng.random() > 0.02, pick(rng, 6, 30, [0, 400, 150, 30][ndim]))) for _ in range(ndim)
    ]
    values = (rng.random(shape) * 200 + 20).astype(pick(rng, "u1", "i2", "f4", "f8", "f8", ">f8", "c16"))
    order = pick(rng, *orders)
    options = {
        "order": order,
        "mode": pick(rng, *MODES),
        "cval": pick(rng, 0, 7.5),
        **geometry(rng, name, shape),
    }
    options |= {
        "prefilter": rng.random() > 0.3,
        "output": None if values.dtype.kind == "c" else pick(rng, None, "f8"),
    }
    is_local = order < 2 or not options["prefilter"]
    if is_local and values.size and values.dtype.kind == "f" and rng.random() < 0.3:
        values.flat[rng.integers(values.size, size=5)] = np.nan
        options["cval"] = pick(rng, 0, np.nan)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It is recommended")
        wanted = getattr(ndimage, name)(values, **options)
        options["output_chunks"] = pick(rng, None, cuts(rng, wanted.shape), cuts(rng, wanted.shape))
        found = computed(getattr(lazy, name)(chunked(values, cuts(rng, shape)), **options))
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    if order == 0:
        np.testing.assert_array_equal(found, wanted)
    elif wanted.dtype.kind in "iu":  # a tie may fall either way
        assert abs(found.astype(int) - wanted).max(initial=0) <= 1
        assert np.count_nonzero(found != wanted) <= (0 if is_local else 0.1 * wanted.size + 2)
    else:
        np.testing.assert_allclose(
            found, wanted, 2e-7 * (wanted.itemsize == 4), 220 * (1e-14 if is_local else 1e-12)
        )


@pytest.mark.parametrize("orders", [(0, 1), (2, 3, 4, 5)])
@pytest.mark.parametrize("name", ["zoom", "shift", "rotate", "affine_transform"])
@settings(max_examples=settings().max_examples // 2)
@given(generators)
def test_results_equal_those_in_memory(name, orders, rng):
    compare(rng, name, orders)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_the_prefilter_keeps_its_accuracy_on_the_worst_input(order, mode):
    values = (-1.0) ** np.add.outer(np.arange(151), np.arange(130))
    found = lazy.shift(chunked(values, 50), (0.3, -7.1), order=order, mode=mode).compute()
    assert abs(found - ndimage.shift(values, (0.3, -7.1), order=order, mode=mode)).max() < 1e-12


def chunks_read(call, shape, chunks, corner, dtype=np.uint8):
    read, values = set(), np.ones(shape, dtype)

    def record(block, block_id):
        read.add(block_id)
        return block

    call(chunked(values, chunks).map_blocks(record, meta=values[:0, :0]))[corner].compute()
    return read


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        (lambda x: lazy.shift(x, (-100, -50), order=0), {(2, 1)}),
        (lambda x: lazy.shift(x, (500, 0)), set()),
        (lambda x: lazy.shift(x, (10, 0), order=1, mode="grid-wrap"), {(0, 0), (7, 0)}),
        (lambda x: lazy.shift(x, (200, 0), order=1, mode="mirror"), {(2, 0), (3, 0), (4, 0)}),
        (lambda x: lazy.zoom(x, (2, 1), mode="mirror"), {(0, 0), (1, 0)}),
        (lambda x: lazy.rotate(x, 90, order=0), {(0, 7)}),
    ],
)
def test_a_chunk_reads_only_what_it_needs(call, wanted):
    assert chunks_read(call, (400, 400), 50, np.s_[:50, :50]) == wanted


def test_the_default_chunks_are_regular_and_span_few_of_the_input():
    import dask.array as da

    volume = da.zeros((2048,) * 3, chunks=256, dtype=np.uint8)
    assert lazy.rotate(volume, 45, reshape=False).chunks == volume.chunks
    assert lazy.zoom(volume[:512], (2, 1, 1)).chunks == ((256,) * 4, *volume.chunks[1:])
    small = lazy.zoom(volume, 1 / 8)
    assert all(len(set(lengths)) == 1 for lengths in small.chunks)
    assert 2 <= 512 / np.prod(small.numblocks) <= 6


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("far", [np.nan, np.inf, -1e300, 1e17])
def test_coordinates_that_are_huge_or_not_finite(far, mode):
    values = np.random.default_rng(0).random((30, 20))
    for matrix, offset in ([[1, far], [0.5, 1]], 0), ([1, 1], (far, 2)), ([[1, 0.5], [0, 1]], (0, far)):
        found = lazy.affine_transform(chunked(values, 8), matrix, offset, order=1, mode=mode)
        np.testing.assert_allclose(
            computed(found), ndimage.affine_transform(values, matrix, offset, order=1, mode=mode)
        )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: lazy.zoom(x, -0.3), ValueError, "negative dimensions"),
        (lambda x: lazy.zoom(x, 2, output_chunks=(1, 2, 3)), ValueError, "output_chunks does not fit"),
        (lambda x: lazy.shift(x, 1, order=6), RuntimeError, "order is 6"),
        (lambda x: lazy.shift(x, 1, output=np.empty((9, 9))), TypeError, "output must be a dtype"),
        (lambda x: lazy.rotate(x, 1, (0, 2)), ValueError, "invalid rotation plane"),
        (lambda x: lazy.affine_transform(x, np.eye(4)), RuntimeError, "wrong number of rows"),
    ],
)
def test_bad_arguments_fail_as_the_graph_is_built(call, error, message):
    with pytest.raises(error, match=message):
        call(chunked(np.ones((9, 9)), 4))


@pytest.mark.parametrize("most", [1, 16])
def test_few_chunks_of_a_stored_array_wait_in_memory(most, monkeypatch):
    import dask.callbacks

    monkeypatch.setattr(lazy._rereading, "MOST_SHARED_CHUNKS", most)
    values, held = np.random.default_rng(0).random((144, 144), np.float32), []
    stored, target = Stored(values), np.empty(values.shape)
    options = {"angle": 30, "reshape": False, "output": "f8", "order": 1, "mode": "grid-wrap"}

    def count(key, result, graph, state, worker):
        held.append(
            sum(
                len(one) if isinstance(one, dict) else getattr(one, "dtype", None) == np.float32
                for one in state["cache"].values()
            )
        )

    with dask.callbacks.Callback(posttask=count):
        store(lazy.rotate(chunked(stored, 12), **options), target, scheduler="sync")
    assert max(held) <= 2 * most
    assert values.size <= stored.count < 5 * values.size
    np.testing.assert_array_equal(target, ndimage.rotate(values, **options))
