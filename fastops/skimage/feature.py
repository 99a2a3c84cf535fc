"""Peaks, edges, templates and local structure, as in `skimage.feature`."""

from fastops.skimage._convolution import match_template
from fastops.skimage._edges import canny
from fastops.skimage._library import other_names as _other_names
from fastops.skimage._peaks import peak_local_max
from fastops.skimage._tensors import (
    hessian_matrix,
    hessian_matrix_eigvals,
    structure_tensor,
    structure_tensor_eigenvalues,
)

__all__ = [
    "canny",
    "hessian_matrix",
    "hessian_matrix_eigvals",
    "match_template",
    "peak_local_max",
    "structure_tensor",
    "structure_tensor_eigenvalues",
]

__getattr__, __dir__ = _other_names(__name__)
