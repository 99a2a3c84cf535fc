"""Errors of the elementary functions in units of the last place, and arguments that provoke them."""

import numpy as np
import pytest
from scipy import special

UNARY = ["exp", "log", "cbrt", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh", "erf"]
BINARY = ["power", "hypot", "arctan2"]
# Where a function changes its method, or its value crosses a power of two.
_SEAMS = {
    "exp": [0, np.log(2) / 2, 87, 88.72, 103, 708, 709.78, 744],
    "log": [1, 0.5**0.5, 2**0.5, np.exp(0.25), np.exp(0.5)],
    "arcsin": [0.5, 1],
    "arccos": [0, 0.5, np.cos(0.5), 1],
    "arctan": [0.25, 0.5, 1, 2],
    "tanh": [0.55, 0.625, 1, 9, 19],
    "erf": [0.48, 1, 4, 6],
    **{name: [0.5, np.pi / 4, 2**17, 2**36] for name in ("sin", "cos", "tan")},
}


def _any_size(rng, dtype, count):
    """Return finite numbers of both signs, with every exponent equally likely."""
    bits = np.dtype(dtype).str.replace("f", "u")
    infinity = int(np.array(np.inf, dtype).view(bits))
    sizes = rng.integers(1, infinity, count, bits).view(dtype)
    sizes[::16] = rng.integers(1, 2 ** np.finfo(dtype).nmant, len(sizes[::16]), bits).view(dtype)  # subnormal
    return sizes * rng.choice([-1.0, 1.0], count)


def _unary_arguments(rng, name, dtype, count):
    seams = rng.choice(_SEAMS.get(name, [1]), 2 * count)
    near = seams + rng.uniform(-0.2, 0.2, 2 * count) * 2.0 ** -rng.integers([1, 50] * count)
    parts = [_any_size(rng, dtype, count), rng.uniform(0, 8, count), near]
    if name in ("sin", "cos", "tan"):
        parts.append(np.round(2 ** rng.uniform(0, 37 if dtype == "f8" else 18, count)) * (np.pi / 2))
        parts.append([29 * np.pi / 2, 161 * np.pi / 2])  # the closest to a multiple in float64 and float32
    x = np.concatenate(parts)
    x = abs(x) if name == "log" else x * rng.choice([-1, 1], len(x))
    return [np.where(abs(x) > 1, np.sin(x), x) if name in ("arcsin", "arccos") else x]


def _binary_arguments(rng, name, dtype, count):
    a = np.concatenate([_any_size(rng, dtype, 2 * count), rng.uniform(0.6, 1.5, 2 * count)])
    if name == "power":  # with results of every size, and negative bases under whole exponents
        info = np.finfo(dtype)
        b = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, len(a)) / np.log2(abs(a))
        return [a, np.where(a < 0, np.round(b), b)]
    b = a * rng.uniform(-3, 3, len(a))
    b[:count] = _any_size(rng, dtype, count)
    return [a, b]


def hard_arguments(name, dtype, count, seed=0):
    """Return a list of the function's finite arguments, with about four times `count` values in each."""
    make = _binary_arguments if name in BINARY else _unary_arguments
    limit = np.finfo(dtype).max
    with np.errstate(all="ignore"):
        arguments = make(np.random.default_rng(seed), name, dtype, count)
    return [one.clip(-limit, limit).astype(dtype) for one in arguments]


def true_values(name, *arguments):
    """Return the function's values with at least 11 more bits than the arguments have."""
    wider = np.float64 if arguments[0].dtype == np.float32 else np.longdouble
    if np.finfo(wider).nmant < np.finfo(arguments[0].dtype).nmant + 11:
        pytest.skip("long double is no wider than float64 here")
    arguments = [one.astype(wider) for one in arguments]
    if name == "erf":
        return special.erf(*arguments) if wider is np.float64 else _long_erf(*arguments)
    with np.errstate(all="ignore"):
        return getattr(np, name)(*arguments)


def _long_erf(x):
    """Return erf as 2 / sqrt(pi) * exp(-x**2) * sum(2**n * x**(2n+1) / (2n+1)!!), where nothing cancels."""
    x = x.clip(-6.5, 6.5)
    total = np.ones_like(x)
    for n in range(150, 0, -1):
        total = 1 + total * (2 * x * x) / (2 * n + 1)
    return total * x * np.exp(-x * x) / np.sqrt(np.arctan(np.longdouble(1)))


def ulps(found, truth):
    """Return the errors in ulp of the true values. Infinity counts as the float after the largest."""
    info, one = np.finfo(found.dtype), truth.dtype.type(1)
    beyond = np.ldexp(one, info.maxexp)
    found, truth = found.astype(truth.dtype).clip(-beyond, beyond), truth.clip(-beyond, beyond)
    exponent = np.frexp(np.maximum(abs(truth), info.tiny))[1]
    return abs(found - truth) / np.ldexp(one, exponent - info.nmant - 1)
