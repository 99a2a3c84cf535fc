"""Optional packages, imported where they are used."""

from importlib import import_module
from typing import Any


def require(module: str, purpose: str, extra: str) -> Any:
    """Import `module`, or raise an ImportError that says which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module} ({error}); it comes with the extra '{extra}' of fastops-simd"
        ) from error
