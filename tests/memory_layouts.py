"""The same values in other arrangements of memory."""

import ctypes
import mmap
import os

import numpy as np


def _unaligned(array):
    return np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + 1, np.uint8).data, 1)


def _spaced(array, step):
    room = np.zeros([abs(step) * n for n in array.shape], array.dtype)
    return room[(*[slice(None, None, step)] * array.ndim, ...)]


LAYOUTS = {
    "C": lambda array: np.empty(array.shape, array.dtype),
    "Fortran": lambda array: np.empty(array.shape, array.dtype, order="F"),
    "reversed": lambda array: _spaced(array, -1),
    "strided": lambda array: _spaced(array, 2),
    "cropped": lambda array: _spaced(array, 2).base[(*map(slice, array.shape), ...)],
    "swapped": lambda array: np.empty(array.shape, array.dtype.newbyteorder()),
    "unaligned": _unaligned,
}


def laid_out(array, layout):
    """The same values in another arrangement of memory."""
    result = LAYOUTS[layout](array)
    result[...] = array
    return result


def forbid(page):
    """Make a page of a memory map unreadable."""
    address, size = ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(mmap.PAGESIZE)
    if os.name == "nt":
        no_access, before = 1, ctypes.c_uint32()
        assert ctypes.windll.kernel32.VirtualProtect(address, size, no_access, ctypes.byref(before))
    else:
        assert ctypes.CDLL(None).mprotect(address, size, 0) == 0


def fenced(array):
    """A copy that ends where its memory does, so that reading past it is a crash and not luck."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    forbid(memory[size:])
    copy = memory[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
