"""Both ways between this package and an installed SciPy: its functions under our name, and ours under its."""

from types import FrameType
from typing import TYPE_CHECKING, Any

import fastops
from fastops._support.extras import require
from fastops._support.imports import borrowed, borrowed_names

if TYPE_CHECKING:
    from fastops._acceleration import Acceleration

_OURS, _THEIRS = "fastops.ndimage", "scipy.ndimage"


def scipy_names() -> list[str]:
    return borrowed_names(_THEIRS)


def scipy_attribute(name: str, caller: FrameType | None) -> Any:
    """Return what `name` is in `scipy.ndimage`. `caller` is the code that asks."""
    return borrowed(name, _OURS, _THEIRS, "SciPy", caller)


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
