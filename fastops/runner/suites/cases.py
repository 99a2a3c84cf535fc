"""One operator with one set of inputs."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode, check_real

# These parameters describe the inputs. The built-in backends pass all others to the operator.
_DESCRIPTIVE = ("shape", "dtype", "window")


class Label(str):
    """A parameter's value that only describes the inputs: it goes into the name, but not to the operator."""

    __slots__ = ()


@dataclass(frozen=True)
class Work:
    """The bytes that one call must read and write, and its floating-point operations.

    `float64` says which of the machine's two peaks the operations are held against.
    """

    bytes: float = 0.0
    flops: float = 0.0
    float64: bool = False

    def __post_init__(self) -> None:
        check_real(self.bytes, "bytes", 0, 1e30)
        check_real(self.flops, "flops", 0, 1e30)
        vars(self).update(bytes=float(self.bytes), flops=float(self.flops), float64=bool(self.float64))


def _spelled(key: str, value: object) -> str:
    if isinstance(value, tuple | list):
        return ("," if key in ("axis", "axes") else "x").join(_spelled(key, one) for one in value)
    return str(getattr(value, "__name__", value))


@dataclass(frozen=True, eq=False)
class Case:
    """A benchmark case.

    Parameters
    ----------
    op : str
        Such as "ndimage/sobel". Backends decide by it what to run.
    params : mapping
        What tells the case from the operator's others. It goes into the name in this order.
    make_inputs : callable
        Takes a NumPy Generator and returns the operator's positional arguments.
    mode : DatasetMode
        The runs that include the case.
    work : Work, optional
        By default, the bytes of the arrays that go in and come out.
    reference : callable, optional
        Takes the inputs and returns the right result. By default NumPy's version of a fastops operator, or
        else the first backend that supports the case.
    rtol, atol : float
        A result may be off by `atol` plus `rtol` times the largest right value. `rtol` is for floats only: by
        default 1e-10 for float64, 1e-5 for float32 and 2e-3 for float16, and then a result may not be
        narrower than both the reference and the first input array.
    group : str
        Reports summarize the cases of one group together; by default those of one operator.
    peer_atol : float
        Added to `atol` for every backend but fastops, where others compute something slightly different.

    Examples
    --------
    >>> Case("ndimage/sobel", {"shape": (4, 5), "axis": 0}, lambda rng: [rng.random((4, 5))], mode="all").name
    'ndimage/sobel@shape=4x5:axis=0'
    """

    op: str
    params: Mapping[str, Any]
    make_inputs: Callable[[np.random.Generator], Any]
    _: KW_ONLY
    mode: DatasetMode | str
    work: Work | None = None
    reference: Callable[..., object] | None = None
    rtol: float | None = None
    atol: float = 0.0
    group: str = ""
    peer_atol: float = 0.0

    def __post_init__(self) -> None:
        kinds: dict[str, Any] = {"op": str, "params": Mapping, "make_inputs": Callable, "group": str}
        for argument, kind in (kinds | ({} if self.work is None else {"work": Work})).items():
            if not isinstance(value := getattr(self, argument), kind):
                raise TypeError(f"{argument} must be a {kind.__name__}, not {value!r:.80}")
        check_real(self.atol, "atol", 0, math.inf)
        check_real(self.peer_atol, "peer_atol", 0, math.inf)
        check_real(self.rtol or 0, "rtol", 0, math.inf)
        vars(self).update(mode=DatasetMode.parse(self.mode, "mode"), group=self.group or self.op)
        if not (self.op and self.name.isprintable()):
            raise ValueError(f"op and params must make a name of one printable line, not {self.name!r:.80}")

    @property
    def name(self) -> str:
        params = ":".join(f"{key}={_spelled(key, value)}" for key, value in self.params.items())
        return f"{self.op}@{params}" if params else self.op

    @property
    def keywords(self) -> dict[str, Any]:
        """Return the parameters other than shape, dtype, window and those whose value is a `Label`."""
        return {
            key: value
            for key, value in self.params.items()
            if key not in _DESCRIPTIVE and not isinstance(value, Label)
        }

    def inputs(self, seed: int = 0) -> tuple[Any, ...]:
        """Make new inputs, which depend on `seed` and the name alone."""
        digest = hashlib.sha256(f"{seed}:{self.name}".encode()).digest()
        made = self.make_inputs(np.random.default_rng(int.from_bytes(digest)))
        return tuple(made) if isinstance(made, tuple | list) else (made,)
