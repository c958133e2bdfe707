import errno
import itertools
import os
import sys
import zipfile

import pytest

from pyschema import Error
from pyschema.support.files import Outputs, protect, protecting_inputs, replacing
from pyschema.support.mapping import map_file


def test_a_failure_leaves_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="kept"), replacing(path) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("kept", b"old")]


@pytest.mark.posix("needs links and permission bits")
def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o600)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.posix("needs owners")
def test_the_owner_is_kept(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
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


@pytest.mark.posix("needs /dev/fd")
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


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def change_four(folder):
    with Outputs() as outputs:
        for name in ("a", "new", "b"):
            outputs.write(folder / name, b"new")
        outputs.remove(folder / "stale")


def old_files(folder):
    for name in ("a", "b", "stale"):
        (folder / name).write_bytes(name.encode())
    return listing(folder)


def refuse(*_):
    raise OSError(errno.EIO, "Input/output error")


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
@pytest.mark.parametrize("is_done", [True, False])
@pytest.mark.parametrize("failing", range(3))
def test_a_failed_rename_undoes_the_others(tmp_path, monkeypatch, failing, is_done, error, has_links):
    before, calls, replace = old_files(tmp_path), itertools.count(), os.replace

    def unreliable(source, target):
        fails = next(calls) == failing
        if is_done or not fails:
            replace(source, target)
        if fails:
            raise error

    monkeypatch.setattr(os, "replace", unreliable)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(type(error)):
        change_four(tmp_path)
    assert listing(tmp_path) == before
    change_four(tmp_path)
    assert listing(tmp_path) == dict.fromkeys(["a", "new", "b"], b"new")


def test_an_old_file_that_cannot_be_put_back_is_not_deleted(tmp_path, monkeypatch):
    before = old_files(tmp_path)
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(OSError):
        change_four(tmp_path)
    assert set(listing(tmp_path).values()) == set(before.values())


@pytest.mark.parametrize("mode", [0o644, 0o444])
def test_a_mapped_file_can_be_replaced_and_keeps_its_bytes(tmp_path, mode):
    path = tmp_path / "caf\u00e9\u91cd"
    path.write_bytes(b"old")
    path.chmod(mode)
    mapped = [map_file(path)]
    for content in (b"second", b"third"):
        with replacing(path) as file:
            file.write(content)
        mapped.append(map_file(path))
    assert list(map(bytes, mapped)) == [b"old", b"second", b"third"]
    del mapped
    assert listing(tmp_path) == {path.name: b"third"}
