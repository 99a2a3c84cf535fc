"""numexpr, for the programs that have no filters. It compiles an expression once, and keeps the result."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from fastops.runner.backends.adapters import Adapters, import_peer, thread_count
from fastops.runtime.timing import Call


class NumexprBackend(Adapters):
    name = "numexpr"

    def __init__(self) -> None:
        self.numexpr = import_peer("numexpr", "numexpr")
        self.packages = {"numexpr": self.numexpr.__version__}

    def use_threads(self, n: int) -> AbstractContextManager[None]:
        return thread_count(n, self.numexpr.get_num_threads, self.numexpr.set_num_threads)

    def fuse_ten_operations(self, a: Any, b: Any) -> Call:
        expression = "((a + b) * (a - b) + 2 * a * b - 3) / (a * a + 1)"
        return partial(self.numexpr.evaluate, expression, {"a": a, "b": b})
