"""Arrays in awkward chunks. Dask is imported on use, so that the tests can be collected without it."""

import uuid

import numpy as np
from hypothesis import strategies as st


def chunked(array, chunks):
    import dask.array

    return dask.array.from_array(array, chunks)


def unreadable(shape=(12, 14), chunks=5, dtype=np.float32):
    def fail(block):
        raise AssertionError("a chunk was computed")

    import dask.array

    return dask.array.empty(shape, chunks=chunks).map_blocks(fail, meta=np.empty((0,) * len(shape), dtype))


def expressions():
    """Whether this process uses Dask's expression backend."""
    import dask.array

    return dask.array.array_expr_enabled()


def store(lazy, target, **options):
    """Dask's own `store` does not take expressions."""

    def write(block, block_id):
        target[tuple(slice(sum(c[:i]), sum(c[: i + 1])) for c, i in zip(chunks, block_id, strict=True))] = (
            block
        )
        return np.zeros((1,) * block.ndim)

    chunks = lazy.chunks
    lazy.map_blocks(write, chunks=(1,) * lazy.ndim, meta=np.zeros((0,) * lazy.ndim)).compute(**options)


def computed(lazy):
    """Also checks that every chunk is what the array says it is."""
    import dask.array

    found = dask.get(dict(lazy.__dask_graph__()), list(dask.core.flatten(lazy.__dask_keys__())))
    whole = np.empty(lazy.shape, lazy.dtype)
    for place, block in zip(dask.array.core.slices_from_chunks(lazy.chunks), found, strict=True):
        assert (block.shape, block.dtype) == (whole[place].shape, lazy.dtype)
        whole[place] = block
    return whole


class Stored:
    """An array outside memory, which counts the elements that are read."""

    def __init__(self, values):
        self.values, self.count = values, 0
        self.token = uuid.uuid4()  # Dask takes equal stores for the same
        self.shape, self.dtype, self.ndim = values.shape, values.dtype, values.ndim

    def __getitem__(self, place):
        self.count += self.values[place].size
        return self.values[place].copy()


def largest_held(lazy):
    """Return the most bytes that Dask holds while it computes and drops every chunk."""
    import dask
    from dask.callbacks import Callback
    from dask.sizeof import sizeof

    sizes = []

    def count(key, result, graph, state, worker):
        sizes.append(sum(map(sizeof, state["cache"].values())))

    with Callback(posttask=count):
        dask.compute(lazy.max(), scheduler="sync")
    return max(sizes)


def cuts(rng, shape):
    """Uneven chunks, of which some are tiny or empty."""
    most = [0, 7, 3, 2][len(shape)]
    places = [np.sort(rng.integers(0, n + 1, rng.integers(0, most + 1))) for n in shape]
    return tuple(tuple(np.diff([0, *at, n]).tolist()) for at, n in zip(places, shape, strict=True))


def any_shape(rng, least=1, most=3):
    """Often shorter than a window, and often long enough for chunks to have faces."""
    ndim = rng.integers(least, most + 1)
    longest = [0, 120, 70, 40][ndim]
    return tuple(int(rng.integers(rng.random() > 0.05, rng.choice([4, 12, longest]))) for _ in range(ndim))


# Hypothesis supplies the seeds. Drawing from NumPy keeps the arguments of most calls valid and far from zero.
generators = st.integers(0, 2**63).map(np.random.default_rng)
