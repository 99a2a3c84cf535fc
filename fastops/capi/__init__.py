"""The operators for other packages' C and Cython: `#include "fastops.h"`, or `cimport fastops.capi`.

The header is in the folder that `fastops.get_include()` names, and docs/libraries.md is the manual.
`API_VERSION` is the version of the installed table of functions.
"""

from fastops._kernels.capi import drivers as _driver

__all__ = ["API_VERSION"]

API_VERSION = _driver.VERSION
_TABLE = _driver.TABLE  # what fastops_import() fetches
