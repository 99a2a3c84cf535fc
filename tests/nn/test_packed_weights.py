import pickle

import numpy as np
import pytest

import fastops
from fastops.nn._conv_weights import ConvWeights
from fastops.nn._matrices import LinearWeights

HOLDERS = {
    "linear": ((37, 5), lambda weight: LinearWeights(weight, None)),
    "no inputs": ((37, 0), lambda weight: LinearWeights(weight, None)),
    "convolution": ((38, 5, 3, 3), lambda weight: ConvWeights(weight, None, 2)),
    "depthwise": ((38, 1, 3, 3), lambda weight: ConvWeights(weight, None, 38)),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_weight_is_packed_once_for_each_tier_and_can_be_recovered(tier, kind):
    shape, hold = HOLDERS[kind]
    weight = np.random.default_rng(0).random(shape, np.float32)
    weights = hold(weight.copy())
    first = weights.packed()
    with fastops.use_tier("scalar"):
        np.testing.assert_array_equal(weights.packed(), hold(weight).packed())
    assert weights.packed() is first
    np.testing.assert_array_equal(weights.weight(), weight)
    loaded = pickle.loads(pickle.dumps(weights))
    np.testing.assert_array_equal(loaded.weight(), weight)
    np.testing.assert_array_equal(loaded.packed(), first)
