"""The product's micro-kernel of each variant: on the CPU where it can run, and for x86 over stand-ins too.

`tests/nn/test_quantized.py` runs the CPU's own int8 variants.
"""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import nn
from fastops.nn._activations import activation_spec
from fastops.nn._bfloat16_weights import (
    Bfloat16ConvWeights,
    Bfloat16LinearWeights,
    from_bfloat16,
    to_bfloat16,
)
from fastops.nn._dot_panels import bfloat16_kernel
from tests.kernels.stand_in_kernels import stand_in_kernel
from tests.nn.quantized import PRODUCTS, Conv, check_exact_sums, check_extreme_sums, convolve

needs_compiler = [
    pytest.mark.native,
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="runs g++"),
]


def rounded(values):
    """Round to eight significant bits, with ties to even."""
    fraction, exponent = np.frexp(values.astype(np.float64))
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def check_bfloat16():
    for seed, conv in enumerate(PRODUCTS):
        rng, (axes, shape) = np.random.default_rng(seed), conv.slide()
        x, weight, bias, out = (
            rng.normal(size=size).astype("f4")
            for size in (conv.shape, conv.weight_shape, conv.filters, shape)
        )
        weight /= weight[0].size ** 0.5
        x[-1, -1, -1, 0] = np.nan  # next to the end of the row before
        expected = np.maximum(convolve(rounded(x), rounded(weight), axes, conv.groups) + bias + out, 0)
        layer, channels_last = Bfloat16ConvWeights(weight, bias, conv.groups), seed % 3 > 0
        if not channels_last:
            x, out, expected = (np.moveaxis(one, 3, 1).copy() for one in (x, out, expected))
        layer.bind(x, out, out, axes, channels_last, activation_spec("relu"))()
        assert_allclose(out, expected, atol=1e-4, err_msg=str(conv))

    x, weight = rng.normal(size=(9, 41)).astype("f4"), rng.normal(size=(41, 70)).astype("f4")
    layer, out = Bfloat16LinearWeights(weight.T, None), np.empty((9, 70), "f4")
    layer.bind(x, None, out, activation_spec(None))
    pickle.loads(pickle.dumps(layer)).bind(x, None, out, activation_spec("gelu"))()
    assert_allclose(out, nn.gelu((rounded(x) @ rounded(weight)).astype("f4")), atol=1e-4)


def test_bfloat16_on_this_cpu(tier):
    if bfloat16_kernel() is None:
        pytest.skip("the tier has no bfloat16 here")
    check_bfloat16()


@pytest.mark.parametrize("target", [pytest.param("avx512_bf16", marks=needs_compiler)])
def test_bfloat16_over_stand_ins(monkeypatch, target):
    kernel = stand_in_kernel("avx512", target)
    monkeypatch.setattr("fastops.nn._dot_panels.bfloat16_kernel", lambda: kernel)
    check_bfloat16()


@pytest.mark.parametrize(
    ("base", "target"),
    [
        pytest.param(*names, marks=needs_compiler)
        for names in [("avx2", "avx_vnni"), ("avx512", "avx512_vnni"), ("avx512", "avx512")]
    ],
)
def test_int8_over_stand_ins(monkeypatch, base, target):
    kernel = stand_in_kernel(base, target)
    monkeypatch.setattr("fastops.nn._quantized_weights.int8_kernel", lambda _: kernel)
    check_exact_sums(PRODUCTS)
    check_extreme_sums()


@pytest.mark.parametrize("target", [pytest.param("avx512", marks=needs_compiler)])
def test_seven_bit_weights_over_stand_ins(monkeypatch, target):
    kernel = stand_in_kernel(target, target, "describe_7_bit_kernel")
    monkeypatch.setattr("fastops.nn._quantized_weights.int8_kernel", lambda _: kernel)
    check_exact_sums(PRODUCTS, largest=64)
    check_extreme_sums(-64, 64)


def test_weights_round_to_the_nearest_bfloat16():
    values = np.float32(
        [1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8 - 2**-20, 0, np.inf, -np.inf, 3.4e38, np.nan, np.nan]
    )
    values.view("u4")[-2:] = 0x7F80_0001, 0xFFFF_FFFF
    expected = [1, 1 + 2**-6, -1 - 2**-7, 0, np.inf, -np.inf, np.inf, np.nan, np.nan]
    assert_array_equal(from_bfloat16(to_bfloat16(values)), expected)


def test_a_large_3x3_layer_keeps_winograds_method(tier, monkeypatch):
    monkeypatch.setattr("fastops.nn._dot_panels.bfloat16_kernel", object)  # which must not run
    rng, conv = np.random.default_rng(0), Conv((1, 24, 24, 32), 32, (3, 3), padding=1)
    x, weight = (rng.normal(size=shape).astype("f4") for shape in (conv.shape, conv.weight_shape))
    layer, (axes, shape) = Bfloat16ConvWeights(weight, None), conv.slide()
    assert layer.method(1, axes, True) == "winograd"
    layer.bind(x, None, out := np.empty(shape, "f4"), axes, True, activation_spec(None))()
    assert_allclose(out, convolve(x, rounded(weight), axes, 1), atol=2e-3)


def test_without_a_kernel_the_rounded_weights_run_in_float32():
    rng, conv = np.random.default_rng(0), Conv((1, 5, 6, 4), 6, (2, 3), groups=2)
    x, weight = (rng.normal(size=shape).astype("f4") for shape in (conv.shape, conv.weight_shape))
    axes, shape = conv.slide()
    out, matrix = np.empty(shape, "f4"), weight.reshape(-1, 4)
    with fastops.use_tier("scalar"):
        Bfloat16ConvWeights(weight, None, 2).bind(x, None, out, axes, True, activation_spec(None))()
        assert_allclose(out, convolve(x, rounded(weight), axes, 2), atol=1e-5)
        out = np.empty((6, 18), "f4")
        Bfloat16LinearWeights(matrix, None).bind(x[0, 0], None, out, activation_spec(None))()
        assert_allclose(out, x[0, 0] @ rounded(matrix).T, atol=1e-5)
