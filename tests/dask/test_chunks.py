"""Chunks that are not what their Dask array declares, and chunks with a mask."""

import numpy as np
import pytest

import fastops.dask as lazy
from tests.dask.chunking import chunked

pytestmark = pytest.mark.peer
VALUES = np.random.default_rng(0).integers(1, 256, (40, 48), np.uint8)
CALLS = [
    lambda x: lazy.gaussian_filter(x, 1),
    lambda x: lazy.median_filter(x, 3),
    lambda x: lazy.sobel_gradients(x).magnitude,
    lambda x: lazy.binary_dilation(VALUES > 200, mask=x),
    lambda x: lazy.generic_laplace(x, lazy.sobel),
    lambda x: lazy.statistics(x).mean,
    lazy.normalize,
    lazy.standardize,
]


@pytest.mark.parametrize("chunks", [-1, 20, 7])
@pytest.mark.parametrize("call", CALLS)
def test_a_chunk_of_another_dtype_is_refused(call, chunks):
    result = call(chunked(VALUES, chunks).map_blocks(lambda block: block / 255, dtype=np.uint8))
    with pytest.raises(
        TypeError, match=r"a chunk of \w+ has dtype float64, but the Dask array declares uint8"
    ):
        result.compute(scheduler="sync")


@pytest.mark.parametrize("chunks", [-1, 20, 7])
@pytest.mark.parametrize(
    "change", [lambda block: np.pad(block, 1), lambda block: block[:1], lambda block: np.dstack([block] * 3)]
)
@pytest.mark.parametrize("call", CALLS)
def test_a_chunk_of_another_shape_is_refused(call, change, chunks):
    result = call(chunked(VALUES, chunks).map_blocks(change, meta=VALUES[:0, :0]))
    with pytest.raises(ValueError, match=r"a chunk of \w+ has shape \(.*\), but the Dask array declares \("):
        result.compute(scheduler="sync")


@pytest.mark.parametrize("chunks", [-1, 20])
@pytest.mark.parametrize("call", CALLS)
def test_a_chunk_with_masked_elements_is_refused(call, chunks):
    def masking(value):
        return chunked(VALUES, chunks).map_blocks(np.ma.masked_equal, value, dtype=np.uint8)

    np.testing.assert_array_equal(call(masking(0)).compute(), call(chunked(VALUES, chunks)).compute())
    with pytest.raises(ValueError, match=r"a chunk of \w+ has masked elements"):
        call(masking(VALUES[3, 3])).compute(scheduler="sync")


def test_a_masked_array_in_memory_is_refused_at_once():
    masked = np.ma.masked_less(VALUES, 100)
    with pytest.raises(ValueError, match="input has masked elements"):
        lazy.laplace(masked)
    with pytest.raises(ValueError, match="weights has masked elements"):
        lazy.correlate(VALUES, masked[:5, :5])


def test_chunks_may_differ_in_byte_order():
    x = chunked(VALUES.astype(np.float32), 20)
    swapped = x.map_blocks(lambda block: block.astype(">f4"), dtype=np.float32)
    for call in (lazy.laplace, lazy.normalize):
        np.testing.assert_array_equal(call(swapped).compute(), call(x).compute())
