"""How an array continues past its edges."""

from fastops._kernels.core.drivers import MODES

REFLECT, NEAREST, WRAP, CONSTANT = (MODES[name] for name in ("reflect", "nearest", "wrap", "constant"))

_MODES = MODES | {"grid-mirror": REFLECT, "grid-wrap": WRAP, "grid-constant": CONSTANT}


def border_mode(mode: object, error: type[Exception]) -> int:
    code = _MODES.get(mode.lower()) if isinstance(mode, str) else None
    if code is None:
        raise error(f"boundary mode not supported: mode is {mode!r}, not one of {', '.join(_MODES)}")
    return code
