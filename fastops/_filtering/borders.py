"""How an array continues past its edges."""

from typing import Any

# The values are those of Mode in _kernels/drivers/axes.pxd.
REFLECT, MIRROR, NEAREST, WRAP, CONSTANT = range(5)

_MODES = {
    "reflect": REFLECT,
    "mirror": MIRROR,
    "nearest": NEAREST,
    "wrap": WRAP,
    "constant": CONSTANT,
    "grid-mirror": REFLECT,
    "grid-wrap": WRAP,
    "grid-constant": CONSTANT,
}


def border_mode(mode: object, error: type[Exception]) -> int:
    code = _MODES.get(mode.lower()) if isinstance(mode, str) else None
    if code is None:
        raise error(f"boundary mode not supported: mode is {mode!r}, not one of {', '.join(_MODES)}")
    return code


def real_number(value: Any, argument: str) -> float:
    if type(value) is float:
        return value
    try:
        if not isinstance(value, str | bytes | complex):
            return float(value)
    except (TypeError, ValueError):
        pass
    except OverflowError:
        raise ValueError(f"{argument} is too large for a float") from None
    raise TypeError(f"{argument} must be a real number, not {value!r}")
