import os
import stat
import sys

import pytest

from fastops._support.files import write_atomically

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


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


def test_a_replaced_file_keeps_its_owner(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    (path := tmp_path / "report").touch()
    os.chown(path, 12, 34)
    write_atomically(path, "text")
    assert (path.stat().st_uid, path.stat().st_gid) == (12, 34)
