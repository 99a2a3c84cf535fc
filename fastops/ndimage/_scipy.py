"""Both ways between this package and an installed SciPy: its functions under our name, and ours under its."""

import opcode
from importlib import import_module
from types import FrameType
from typing import TYPE_CHECKING, Any

import fastops
from fastops._support.extras import require

if TYPE_CHECKING:
    from fastops._acceleration import Acceleration

_OURS, _THEIRS = "fastops.ndimage", "scipy.ndimage"


def scipy_names() -> list[str]:
    try:
        return list(import_module(_THEIRS).__all__)
    except ImportError:
        return []


def scipy_attribute(name: str, caller: FrameType | None) -> Any:
    """Return what `name` is in `scipy.ndimage`. `caller` is the code that asks."""
    missing = f"module {_OURS!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    try:
        module = import_module(_THEIRS)
    except ImportError as error:
        # `hasattr` needs an AttributeError, but a from-import would replace its message.
        importing = caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]
        raise (ImportError if importing else AttributeError)(
            f"{missing}: the names of {_THEIRS} that fastops does not implement need SciPy, "
            f"which cannot be imported ({error})"
        ) from None
    if name not in vars(module):
        raise AttributeError(f"{missing}, and neither has {_THEIRS}")
    return vars(module)[name]


def accelerate_scipy() -> "Acceleration":
    """Make the functions of `scipy.ndimage` ours, in the whole process, until the result is undone.

    That includes the names under which modules have imported them, earlier or later. A call that fastops
    refuses still goes to SciPy, and so does one with a masked array, another library's array, or a NaN that
    would be ranked. It is `fastops.accelerate("scipy")`, but imports SciPy at once. See docs/scipy.md.

    Examples
    --------
    >>> import scipy.ndimage
    >>> with accelerate_scipy():
    ...     scipy.ndimage.sobel
    <scipy.ndimage.sobel, accelerated by fastops>
    """
    require(_THEIRS, "accelerate_scipy()", "peers")
    return fastops.accelerate("scipy")
