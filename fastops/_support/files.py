"""Writes files whole or not at all."""

import os
import stat
import uuid
from contextlib import suppress
from pathlib import Path


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """Give the draft the old file's mode, and its owner and group as far as this process may."""
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
        if draft.stat().st_gid != old.st_gid:  # another group gets no more than everyone had
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # some file systems have no modes
        draft.chmod(mode)


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file at `path` with `text`, keeping who may read it. No reader ever sees a part of it."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the file
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    old = target.stat() if target.exists() else None
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)  # a private file's text is never open to others
        draft.write_text(text, encoding="utf-8")
        if old:
            _copy_access(old, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
