"""The machine as the kernels see it: CPU features, tier choice, threads, timing and stored measurements."""

from importlib.util import find_spec

if find_spec("fastops.runtime._cpuid") is None:
    raise ImportError(
        "fastops is not built for this Python. In the checkout, run `make build` and use .venv/bin/python, "
        "or install it into this environment with `pip install -e .`"
    )
