"""One parameterized benchmark for each mode of the catalogue."""

from fastops import use_threads
from fastops.runner import Framework, FrameworkConfig
from fastops.runner.backends import find_backend


class _Cases:
    mode: str
    param_names = ("case",)

    def setup(self, name: str) -> None:
        (case,) = (
            case for case in Framework(FrameworkConfig(mode=self.mode)).list_cases() if case.name == name
        )
        with use_threads(1):
            call = find_backend("fastops").prepare(case, case.inputs())
        if call is None:
            raise NotImplementedError  # asv's way to skip
        self.call = call

    def time_call(self, name: str) -> None:
        self.call()


def _names(mode: str) -> list[list[str]]:
    return [[case.name for case in Framework(FrameworkConfig(mode=mode)).list_cases()]]


class Precommit(_Cases):
    mode = "precommit"
    params = _names(mode)


class Nightly(_Cases):
    mode = "nightly"
    params = _names(mode)
