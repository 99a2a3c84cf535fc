import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import fastops
from fastops import nn
from fastops.nn._attention import bind_attention
from fastops.runner.references.networks import attention
from tests.memory_layouts import fenced
from tests.nn.tensors import assert_close, blank, normal
from tests.nn.test_matrices import VIEWS, views

tokens = st.integers(1, 20) | st.sampled_from([31, 33, 48, 49, 64, 65, 128, 129, 270])
depths = st.integers(0, 17) | st.sampled_from([32, 64])


@given(tokens, tokens, depths, depths, views)
def test_every_size_in_any_memory(tier, queries, keys, depth, value_depth, view):
    arrays = normal(2, queries, depth), normal(2, keys, depth, seed=1), normal(2, keys, value_depth, seed=2)
    right = attention(*arrays)
    assert_close(nn.attention(*map(VIEWS[view], arrays), out=blank(right.shape)), right, scale=1)


@given(tokens, tokens, st.tuples(*[st.booleans()] * 3), st.booleans(), views)
def test_masks(tier, queries, keys, varies, boolean, view):
    arrays = normal(2, queries, 5), normal(2, keys, 5, seed=1), normal(2, keys, 3)
    mask = VIEWS[view](normal(*np.where(varies, (2, queries, keys), 1), seed=3))
    mask = (
        fenced(mask.T > -0.5).T if boolean and view == "columns" else fenced(mask > -0.5) if boolean else mask
    )
    right = np.nan_to_num(attention(*arrays, mask, 0.7))
    assert_close(nn.attention(*arrays, mask, scale=0.7), right, scale=1)


@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=4, min_side=0, max_side=3))
def test_broadcasting(shapes):
    query, key, value = shapes.input_shapes
    arrays = normal(*query, 3, 4), normal(*key, 5, 4), normal(*value, 5, 2), normal(*key, 1, 5)
    assert_close(nn.attention(*arrays), attention(*arrays), scale=1)


def test_bound_to_interleaved_heads_on_any_threads(tier):
    joined, mask = normal(2, 150, 3, 4, 8), normal(2, 1, 1, 150)
    query, key, value = joined.transpose(2, 0, 3, 1, 4)
    wide = blank((2, 150, 4, 9))
    out = wide[..., :8].swapaxes(1, 2)
    call, results = bind_attention(query, key, value, mask, 0.4, out), []
    joined *= 2
    mask[1, ..., 100:] = -np.inf
    for threads in (1, 3):
        wide[...] = np.nan
        with fastops.use_threads(threads):
            call()
        results.append(out.copy())
    assert_close(out, attention(query, key, value, mask, 0.4))
    np.testing.assert_array_equal(*results)
    assert np.isnan(wide[..., 8]).all()


@pytest.mark.parametrize(("keys", "depth"), [(1, 1), (7, 9), (130, 64), (301, 83)])
def test_a_few_queries_give_what_they_do_among_many(tier, keys, depth):
    query, key, value = normal(1, 2, 6, depth), normal(1, 2, keys, depth, seed=1), normal(1, 2, keys, depth)
    mask = normal(6, keys, seed=2) * 30
    mask[0] = mask[1, :-1] = -np.inf
    mask[2] = np.finfo(np.float32).min
    mask[3, 0], mask[4, -1] = np.nan, np.inf
    right, out = attention(query, key, value, mask, 0.3), blank((1, 2, 6, depth))
    right[:, :, 0] = 0
    for some in np.s_[:3, 3:4, 4:]:
        bind_attention(
            query[:, :, some], key, value, mask[some], 0.3, out[:, :, some], empty_rows_are_zero=True
        )()
    assert_close(out, right, scale=1)


def test_extreme_masks_act_as_in_a_plain_softmax(tier):
    query, key, value = normal(1, 1, 7, 4), normal(1, 1, 300, 4), normal(1, 1, 300, 3)
    mask, out = np.zeros((7, 300), np.float32), blank((1, 1, 7, 3))
    mask[0] = mask[1, :290] = mask[2, :200] = -np.inf
    mask[2, 200:] = mask[3] = mask[4, :250] = np.finfo(np.float32).min
    mask[5, 10], mask[6, 290] = np.nan, np.inf
    right = attention(query, key, value, mask, 1)
    assert np.isnan(right[0, 0, :, 0]).tolist() == [True, False, False, False, False, True, True]
    bind_attention(query, key, value, mask, 1, out)()
    assert_close(out, right)
    right[:, :, 0] = 0
    bind_attention(query, key, value, mask, 1, out, empty_rows_are_zero=True)()
    assert_close(out, right)


def test_large_scores_many_keys_and_none(tier):
    query, value = np.float32([[1], [-1], [0]]), 1 + np.abs(normal(20_000, 2))
    key = 50 * np.arange(20_000, dtype=np.float32)[:, None]
    assert_close(nn.attention(query, key, value), attention(query, key, value))
    assert_close(nn.attention(query, key[:0], value[:0]), np.zeros((3, 2)))


def test_in_place():
    x = normal(70, 9)
    right = attention(x, x, x)
    assert nn.attention(x, x, x, out=x) is x
    assert_close(x, right)


def test_the_scores_are_never_held():
    x, mask = normal(1000, 4), np.tri(1000, dtype=bool)
    with fastops.use_threads(1):
        nn.attention(x[:1], x, x)
        tracemalloc.start()
        nn.attention(x, x, x, mask)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < mask.nbytes / 5


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (((3,), (2, 3), (2, 3)), "each must be"),
        (((2, 3), (2, 4), (2, 3)), "the same depth"),
        (((2, 3), (2, 3), (4, 3)), "the same number of tokens"),
        (((2, 2, 3), (3, 2, 3), (2, 3)), "do not broadcast"),
        (((2, 3), (4, 3), (4, 3), (4, 2)), "mask has shape"),
    ],
)
def test_wrong_shapes(shapes, message):
    with pytest.raises(ValueError, match=message):
        nn.attention(*(normal(*shape) for shape in shapes))


def test_other_errors():
    x = normal(1, 1, 4, 4)
    with pytest.raises(TypeError, match="mask has dtype int64, not bool or float32"):
        nn.attention(x, x, x, [1, 1, 0, 0])
    with pytest.raises(ValueError, match="do not match"):
        bind_attention(x, x, x[:, :, :3], None, 1, blank(x.shape))()
    with pytest.raises(ValueError, match="contiguous rows"):
        bind_attention(x, x.swapaxes(2, 3), x, None, 1, blank(x.shape))()
