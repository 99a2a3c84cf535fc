"""The machine as the kernels see it: CPU features, tier choice, threads, timing and stored measurements.

cpu, _cpuid        the CPU's features, model and caches
tier_table, tiers  what each tier and variant is built with and needs, and which are active
threads, pool.hpp  the thread count and the pool; `_threadpoolctl` shows them to threadpoolctl
precision          whether float filters round as SciPy's do
settings           reports a bad environment variable
timing             the one timing routine
store              measurements kept between runs
report             what was found and chosen, for `show_config`
"""

from importlib.util import find_spec

if find_spec("fastops.runtime._cpuid") is None:
    raise ImportError(
        "fastops is not built for this Python. In the checkout, run `make build` and use .venv/bin/python, "
        "or install it into this environment with `pip install -e .`"
    )
