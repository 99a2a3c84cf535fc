"""Parses the command line, and says in one line what is wrong with it."""

import argparse
from collections.abc import Callable
from typing import NoReturn, TypeVar

from fastops.cli.console import say
from fastops.runtime.settings import WRONG_USAGE

T = TypeVar("T")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"error: {message}; see `{self.prog} --help`")
        raise SystemExit(WRONG_USAGE)


def _converter(convert: Callable[[str], T], wanted: str) -> Callable[[str], T]:
    def checked(text: str) -> T:
        try:
            return convert(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}") from None

    return checked


whole_number = _converter(int, "a whole number")
seconds = _converter(float, "a number of seconds, such as 0.5")
percentage = _converter(lambda text: float(text.removesuffix("%")), "a percentage, such as 0.5 or 8%")
