import errno
import os
import sys
import zipfile

import pytest

from pyschema import Error
from pyschema.support.files import protect, protecting_inputs, replacing


def test_a_failure_leaves_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="kept"), replacing(path) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("kept", b"old")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o600)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(tmp_path):
    path = tmp_path / "theirs"
    path.write_bytes(b"old")
    os.chown(path, 1234, 5678)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.stat().st_uid, path.stat().st_gid, path.read_bytes()) == (1234, 5678, b"new")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("pattern", ["/dev/fd/{}", "/proc/self/fd/{}", "/proc/thread-self/fd/{}", "link"])
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_descriptor_is_written_where_it_stands(tmp_path, pattern, mode):
    with open(tmp_path / "log", mode, buffering=0) as log:
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before ")
        with replacing(tmp_path / pattern.format(log.fileno())) as file:
            file.write(b"ours ")
        log.write(b"after")
    assert (tmp_path / "log").read_bytes() == b"before ours after"


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_a_writer_that_would_seek_back_can_append(tmp_path):
    with (
        open(tmp_path / "a.zip", "ab") as log,
        replacing(f"/dev/fd/{log.fileno()}") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr("name", b"content")
    assert zipfile.ZipFile(tmp_path / "a.zip").read("name") == b"content"


def test_a_file_is_protected_under_every_name_and_only_while_a_command_runs(tmp_path):
    path = tmp_path / "input"
    path.write_bytes(b"old")
    os.link(path, tmp_path / "alias")
    with protecting_inputs(), pytest.raises(Error, match="also the map"), replacing(tmp_path / "alias"):
        protect(path, "the map")
    with replacing(path) as file:
        file.write(b"new")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"input": b"new", "alias": b"old"}
