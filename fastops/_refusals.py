"""The errors with which an operator declines its arguments.

Each is also the built-in type that SciPy or scikit-image raises in the same case. A refusal comes before
anything is written or any callback runs, which is what lets an accelerated call go on to the library. Any
other error, a fault of ours included, reaches the caller.
"""

import numpy as np


class Refusal(Exception):
    """The operator has declined the call and changed nothing."""


class RefusedValue(Refusal, ValueError):
    """An argument has the right type but a value that the operator does not take."""


class RefusedType(Refusal, TypeError):
    """An argument has a type or dtype that the operator does not take."""


class RefusedCall(Refusal, RuntimeError):
    """The arguments are at fault in one of the ways for which SciPy raises a RuntimeError."""


class RefusedSize(Refusal, OverflowError):
    """A number is too large for the type that must hold it."""


class RefusedAxis(Refusal, np.exceptions.AxisError):
    """An axis is out of range."""


class RefusedAssertion(Refusal, AssertionError):
    """An argument fails a check that SciPy makes with an assertion."""


class Uncovered(Refusal, NotImplementedError):
    """The library's function may take these arguments, but ours has no code for them."""


def refusal_like(error: Exception, message: str) -> Refusal:
    """Return a refusal with `message`, of the same built-in type as the `error` of a failed conversion."""
    if isinstance(error, OverflowError):
        return RefusedSize(message)
    return RefusedType(message) if isinstance(error, TypeError) else RefusedValue(message)
