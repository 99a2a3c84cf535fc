"""A device's library hangs in the forked child of a process that has used it."""

import os

_first_users: dict[str, int] = {}


def claim(library: str) -> None:
    """Call this before each use of `library`. It raises RuntimeError in such a child."""
    if _first_users.setdefault(library, os.getpid()) != os.getpid():
        raise RuntimeError(f"{library} does not survive a fork; start processes with 'spawn'")
