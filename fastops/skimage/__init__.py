"""Much-used functions of scikit-image 0.26, with its signatures and results.

Each module's `__all__` lists what fastops implements, which works without scikit-image. Any other name is
scikit-image's own, if that is installed, and so is the answer to a call whose arguments ours do not cover.
`fastops.accelerate()` and `fastops run` put our functions in the place of its own. See docs/skimage.md.

The public modules only gather names. The code is in private files, one for each subject.
"""

from fastops.skimage._library import other_names as _other_names

__all__ = [
    "color",
    "exposure",
    "feature",
    "filters",
    "measure",
    "metrics",
    "morphology",
    "restoration",
    "segmentation",
    "transform",
]

__getattr__, __dir__ = _other_names(__name__)
