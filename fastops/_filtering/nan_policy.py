"""What the argument `nan_policy` asks for."""

import cmath
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._refusals import RefusedValue
from fastops._support.enums import Name


class NanPolicy(Name):
    PROPAGATE = "propagate"
    OMIT = "omit"
    RAISE = "raise"


def as_nan_policy(given: Any) -> NanPolicy:
    try:
        return NanPolicy.parse(given, "nan_policy")
    except ValueError as error:
        raise RefusedValue(str(error)) from None


def holds_nan(array: Array) -> bool:
    """Whether an element is NaN, by a reduction that runs at the speed of memory and allocates nothing."""
    if array.dtype.kind not in "fc" or not array.size:
        return False
    with np.errstate(invalid="ignore"):
        return cmath.isnan(np.maximum.reduce(array, None))


def omits_nan(nan_policy: Any, array: Array, argument: str) -> bool:
    """Whether the policy is "omit". If it is "raise", an array that holds a NaN is refused."""
    if type(nan_policy) is str and nan_policy == "propagate":
        return False
    policy = as_nan_policy(nan_policy)
    if policy is NanPolicy.RAISE and holds_nan(array):
        raise RefusedValue(f"{argument} holds a NaN, and nan_policy is 'raise'")
    return policy is NanPolicy.OMIT
