"""Remembers where a session's model came from, for pickling and for loading it again."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fastops.onnx._file import Source

# How the key of an external tensor's file is serialized. Finding it by chance only costs a pickle its bytes.
_LOCATION_KEY = b"\x0a\x08location"


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Origin:
    """A model's bytes, or its path with the file's size and time when it was loaded."""

    _source: bytes | Path
    _stamp: tuple[int, int] | None = None

    @classmethod
    def of(cls, source: Source) -> Self:
        if isinstance(source, str | os.PathLike):
            return cls(path := Path(source).absolute(), _stamp(path))
        if not isinstance(source, bytes | bytearray | memoryview):
            raise TypeError(
                f"path_or_bytes must be a path or a serialized model, not {type(source).__name__}"
            )
        return cls(bytes(source))

    def source(self) -> bytes | Path:
        """Return the bytes or the path, or raise an OSError if the file is no longer the same."""
        if isinstance(self._source, Path) and _stamp(self._source) != self._stamp:
            raise OSError(f"the model must be read again, but {str(self._source)!r} has changed or gone")
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the file's contents, so that they reach other machines, unless it has external weights."""
        source = self.source()
        contents = source.read_bytes() if isinstance(source, Path) else source
        return Origin, (source, self._stamp) if _LOCATION_KEY in contents else (contents,)
