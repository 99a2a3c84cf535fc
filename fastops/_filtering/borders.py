"""How an array continues past its edges."""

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
