"""Starts the acceleration in each Python process under `fastops run`. Python imports it by its name.

A script may start any other Python, so this file must run on those that have no fastops.
"""

import os
import sys
from importlib import import_module


def _start() -> None:
    here, this = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    try:
        import_module(__name__)  # the installation's own, which this one hides
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        _accelerate()


def _accelerate() -> None:
    try:
        from fastops._acceleration.processes import begin
    except ImportError:
        return
    begin()


if __name__ == "sitecustomize":
    _start()
