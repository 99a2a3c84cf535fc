"""Results of any operator, in a form that compares bit for bit."""

import dataclasses
import os

import numpy as np
import pytest

NIGHTLY = os.environ.get("HYPOTHESIS_PROFILE") == "nightly"
only_nightly = pytest.mark.skipif(not NIGHTLY, reason="takes gigabytes or minutes; `make nightly` runs it")


def bits_of(result):
    if isinstance(result, np.ndarray | np.generic | float):
        return np.asarray(result).tobytes()
    if isinstance(result, tuple | list) or dataclasses.is_dataclass(result):
        return [bits_of(part) for part in result]
    return result
