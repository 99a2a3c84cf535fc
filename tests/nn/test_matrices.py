import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import fastops
from fastops import nn
from fastops.nn._activations import activation_spec
from fastops.nn._arguments import as_float32
from fastops.nn._matrices import LinearWeights
from fastops.runner.references.networks import ACTIVATIONS
from tests.memory_layouts import fenced
from tests.nn.tensors import assert_close, blank, normal

lengths = st.integers(0, 20) | st.sampled_from([31, 32, 33, 47, 49, 63, 64, 65, 97, 130])
VIEWS = {
    "rows": lambda x: x,
    "columns": lambda x: fenced(x.T).T,
    "sliced": lambda x: fenced(np.tile(x, 2))[..., x.shape[-1] :],
    "strided": lambda x: fenced(x.repeat(2, -1))[..., 1::2],
    "backwards": lambda x: fenced(x[::-1])[::-1],
    "swapped": lambda x: x.astype(">f4"),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
}
views = st.sampled_from(list(VIEWS))


def check(a, b):
    right = np.asarray(a.astype(float) @ b.astype(float))
    assert_close(nn.matmul(a, b, out=blank(right.shape)), right, scale=np.abs(right).max(initial=1))


@given(lengths, lengths, lengths, views, views)
def test_matrices_in_any_memory(tier, rows, depth, columns, left, right):
    check(VIEWS[left](normal(rows, depth)), VIEWS[right](normal(depth, columns, seed=1)))


@given(mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=4, min_side=0), views, views)
def test_broadcasting(tier, shapes, left, right):
    a, b = shapes.input_shapes
    check(VIEWS[left](normal(*a)), VIEWS[right](normal(*b, seed=1)))


def test_repeated_rows_and_matrices(tier):
    check(np.broadcast_to(normal(40), (3, 7, 40)), np.broadcast_to(normal(9), (3, 40, 9)))
    check(np.broadcast_to(normal(7, 1), (3, 7, 40)), np.broadcast_to(normal(40, 1), (40, 9)))


@pytest.mark.parametrize(
    "shape", [(13, 1100, 150), (310, 20, 1100), (2100, 9, 17), (3, 700, 1030), (700, 1030, 1)]
)
@pytest.mark.parametrize("view", ["rows", "columns"])
def test_across_blocks_and_threads(tier, shape, view):
    a, b, results = normal(*shape[:2]), VIEWS[view](normal(*shape[1:], seed=1)), []
    for threads in (1, 3):
        with fastops.use_threads(threads):
            check(a, b)
            results.append(nn.matmul(a, b))
    np.testing.assert_array_equal(*results)


def test_a_long_sum_of_like_terms(tier):
    for rows, columns in ((1, 1), (1, 20), (7, 20)):
        check(np.full((rows, 20_000), 0.1, np.float32), np.full((20_000, columns), 0.7, np.float32))


@given(
    st.lists(st.integers(0, 9), max_size=2),
    lengths,
    lengths,
    st.booleans(),
    st.sampled_from(list(ACTIVATIONS)),
)
def test_linear(tier, batch, inputs, outputs, has_bias, activation):
    x, weight, bias = normal(*batch, inputs), normal(outputs, inputs, seed=1), normal(outputs, seed=2)
    sums = x.astype(float) @ weight.T + has_bias * bias
    right, bias, scale = (
        ACTIVATIONS[activation](sums),
        bias if has_bias else None,
        np.abs(sums).max(initial=1),
    )
    assert_close(
        nn.linear(x, weight, bias, activation=activation, out=blank(right.shape)), right, scale=scale
    )
    assert_close(
        nn.Linear(weight, bias, activation=activation)(x, out=blank(right.shape)), right, scale=scale
    )


@given(lengths, lengths, lengths, views, st.sampled_from(["relu", "gelu", None]))
def test_bound_weights_with_a_residual(tier, rows, inputs, outputs, view, activation):
    x, weight, bias = normal(rows, inputs), normal(outputs, inputs, seed=1), normal(outputs, seed=2)
    residual, weights = normal(rows, outputs, seed=3), LinearWeights(VIEWS[view](weight), bias)
    sums = x.astype(float) @ weight.T + bias + residual
    right, scale = ACTIVATIONS[activation](sums), np.abs(sums).max(initial=1)
    assert_close(nn.Linear(weight, bias, activation=activation)(x, residual=residual), right, scale=scale)
    with fastops.use_tier(fastops.available_tiers()[-1]):  # so the other tiers start from its packed copy
        weights.bind(x, None, blank(right.shape), activation_spec(None))()
    weights.bind(x, residual, residual, activation_spec(activation))()
    assert_close(residual, right, scale=scale)


@pytest.mark.parametrize("order", "CF")
def test_weights_are_not_copied_and_are_let_go_once_packed(order):
    weight = np.ones((40, 30), np.float32, order)
    weights, original = LinearWeights(weight, None), weakref.ref(weight)
    del weight
    assert original() is not None
    weights.bind(normal(1, 30), None, blank((1, 40)), activation_spec(None))
    assert original() is None


def test_a_bound_call_checks_its_arrays_and_tier():
    bind = LinearWeights(normal(64, 8), None).bind
    with pytest.raises(ValueError, match=r"weight has shape \(64, 8\)"):
        bind(normal(3, 8), None, blank((2, 64)), activation_spec(None))
    with pytest.raises(ValueError, match="128 elements, not 192"):
        bind(normal(3, 8), normal(2, 64), blank((3, 64)), activation_spec(None))()
    call = bind(normal(3, 8), None, blank((3, 64)), activation_spec(None))
    if fastops.active_tier() != "scalar":
        with fastops.use_tier("scalar"), pytest.raises(ValueError, match="another shape or tier"):
            call()


def test_a_nan_stays_in_its_row_and_survives_relu(tier):
    x, weight = normal(9, 33), normal(35, 33)
    x[4, 32] = np.nan
    assert_close(nn.Linear(weight, activation="relu")(x), np.maximum(x.astype(float) @ weight.T, 0))


def test_in_place():
    a = normal(50, 50)
    right = a.astype(float) @ a
    assert nn.matmul(a, a, out=a) is a
    assert_close(a, right)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.matmul(normal(2, 3), normal(4, 2)), ValueError, "3 columns do not match 4 rows"),
        (lambda: nn.matmul(normal(2, 1, 1), normal(3, 1, 1)), ValueError, "do not broadcast"),
        (lambda: nn.matmul(2.0, normal(3)), ValueError, "needs an axis"),
        (lambda: nn.matmul(normal(3), np.arange(3)), TypeError, "b has dtype int64"),
        (lambda: nn.linear(normal(2, 3), normal(3, 2)), ValueError, "weight takes 2 inputs"),
        (lambda: nn.Linear(normal(3)), ValueError, "weight has shape"),
        (lambda: nn.Linear(normal(3, 2), normal(2)), ValueError, "bias has shape"),
        (lambda: nn.Linear(normal(3, 2))(normal(2), residual=normal(2)), ValueError, "residual has shape"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_long_sum_of_like_terms_in_a_few_rows(tier):
    check(np.full((2, 100_000), 0.1, np.float32), np.ones((100_000, 8), np.float32))


def test_unpickled_weights_are_not_copied():
    weight = pickle.loads(pickle.dumps(normal(3, 4)))
    assert np.shares_memory(as_float32(weight, "weight"), weight)


@pytest.mark.parametrize("outputs", [7, 64, 100, 257, 1100])
def test_a_single_row_through_packed_weights_is_that_row_of_a_batch(tier, outputs):
    rng = np.random.default_rng(outputs)
    x, weight, bias = (
        rng.standard_normal(shape, np.float32) for shape in ((3, 700), (outputs, 700), outputs)
    )
    layer = nn.Linear(weight, bias, activation="relu")
    np.testing.assert_array_equal(layer(x[1:2]), layer(x)[1:2])
    np.testing.assert_allclose(layer(x[1]), np.maximum(weight @ x[1] + bias, 0), atol=2e-4)
