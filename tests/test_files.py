import os
import stat
import sys
import threading

import pytest

from fastops._support.files import write_atomically

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
windows = pytest.mark.skipif(sys.platform != "win32", reason="other systems replace such a file")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755, 0o400])
def test_a_replaced_file_keeps_its_mode_and_its_symbolic_links(tmp_path, mode):
    path, link = tmp_path / "report", tmp_path / "link"
    path.touch()
    path.chmod(mode)
    link.symlink_to(path)
    for name in (path, link):
        write_atomically(name, name.name)
        assert (path.read_text(), mode_of(path), link.is_symlink()) == (name.name, mode, True)


def test_a_new_file_follows_the_umask(tmp_path):
    (tmp_path / "plain").touch()
    write_atomically(tmp_path / "new", "text")
    assert mode_of(tmp_path / "new") == mode_of(tmp_path / "plain")


@posix
def test_a_replaced_file_keeps_its_owner(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    (path := tmp_path / "report").touch()
    os.chown(path, 12, 34)
    write_atomically(path, "text")
    assert (path.stat().st_uid, path.stat().st_gid) == (12, 34)


def test_a_file_is_replaced_although_someone_is_reading_it(tmp_path):
    (path := tmp_path / "report").write_text("old")
    with path.open() as reader:
        (closing := threading.Timer(0.2, reader.close)).start()
        write_atomically(path, "new")
        closing.join()
    assert path.read_text() == "new"


@windows
@pytest.mark.parametrize("obstacle", ["open", "read-only"])
def test_a_file_that_windows_will_not_replace_is_an_error_and_leaves_no_draft(tmp_path, obstacle):
    (path := tmp_path / "report").write_text("old")
    with path.open() as reader:
        if obstacle == "read-only":
            reader.close()
            path.chmod(0o400)
        with pytest.raises(PermissionError, match="report is read-only, or open in another program"):
            write_atomically(path, "new")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
