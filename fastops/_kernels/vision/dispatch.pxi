"""Finds the micro-kernels of `vision`. Few programs need them, so they are not loaded with the context's."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from fastops._kernels.vision.micro.kernels cimport VisionKernels

from importlib import import_module

from fastops.runtime.tiers import active_tier


cdef dict capsules = {}


cdef VisionKernels* vision_kernels() except NULL:
    """Return the micro-kernels of `vision` for the caller's tier."""
    tier = active_tier()
    capsule = capsules.get(tier)
    if capsule is None:
        capsule = capsules[tier] = import_module(f"fastops._kernels.{tier}.vision").KERNELS
    return <VisionKernels*> PyCapsule_GetPointer(capsule, "vision")
