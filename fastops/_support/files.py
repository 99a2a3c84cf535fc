"""Writes files whole or not at all."""

import os
import stat
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

_PAUSES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1  # seconds


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """Give the draft the old file's mode, and its owner and group as far as this process may."""
    mode = stat.S_IMODE(old.st_mode)
    with suppress(OSError):
        os.chown(draft, -1, old.st_gid)
        os.chown(draft, old.st_uid, -1)
    if draft.stat().st_gid != old.st_gid:  # another group gets no more than everyone had
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # some file systems have no modes
        draft.chmod(mode)


def _replace_on_windows(draft: Path, target: Path) -> None:
    """Windows replaces no file that is open, so wait a little for readers and virus scanners to close it."""
    for pause in (0, *_PAUSES):
        time.sleep(pause)
        with suppress(PermissionError):
            draft.replace(target)
            return
    raise PermissionError(f"{target} is read-only, or open in another program")


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file at `path` with `text`, keeping who may read it. No reader ever sees a part of it."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the file
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    old = target.stat() if target.exists() else None
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)  # a private file's text is never open to others
        draft.write_text(text, encoding="utf-8")
        if sys.platform == "win32":  # whose only mode, read-only, would keep the draft from being removed
            _replace_on_windows(draft, target)
        else:
            if old:
                _copy_access(old, draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
