"""Views of images and batches, and the micro-kernels of the caller's tier."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer

from fastops._kernels.pixels.batches cimport Batch
from fastops._kernels.pixels.micro.kernels cimport PixelKernels

from importlib import import_module

from fastops.runtime.tiers import active_tier


cdef dict capsules = {}


cdef PixelKernels* pixel_kernels() except NULL:
    """Return the micro-kernels of the caller's tier. They are loaded on first use."""
    tier = active_tier()
    capsule = capsules.get(tier)
    if capsule is None:
        capsule = capsules[tier] = import_module(f"fastops._kernels.{tier}.pixels").KERNELS
    return <PixelKernels*> PyCapsule_GetPointer(capsule, "pixels")


cdef int view_batch(cnp.ndarray array, Batch* batch) except -1:
    """View an (H, W), (H, W, C) or (N, H, W, C) array with contiguous rows."""
    cdef int ndim = array.ndim, first = ndim == 4
    if not 2 <= ndim <= 4 or cnp.PyArray_SIZE(array) == 0:
        raise ValueError("the array must be an image or a batch, and not empty")
    batch.data, batch.size = array.data, cnp.PyArray_ITEMSIZE(array)
    batch.count, batch.image_step = array.shape[0] if first else 1, array.strides[0] * first
    batch.height, batch.width, batch.step = array.shape[first], array.shape[first + 1], array.strides[first]
    batch.channels = 1 if ndim == 2 else array.shape[ndim - 1]
    batch.pixel = batch.channels * batch.size
    if (
        cnp.PyArray_ISBYTESWAPPED(array) or not cnp.PyArray_ISALIGNED(array)
        or batch.channels > 1 and array.strides[ndim - 1] != batch.size
        or batch.width > 1 and array.strides[first + 1] != batch.pixel
    ):
        raise ValueError("each row must be contiguous and native")
    return 0
