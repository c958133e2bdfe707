import json
import os
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
import pytest

from pyschema.flatc import VERSION, FlatcError, executable, find_flatc, include_dir, reflect, run_flatc
from tests.support.mirrors import write_files


def fake_flatc(folder, version):
    path = write_files(folder, {"flatc": f"#!/bin/sh\necho flatc version {version}\n"})
    path.chmod(0o755)
    return path


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Where flatc would be fetched to, on a machine that has none."""
    monkeypatch.delenv("FLATC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "the cache")
    return tmp_path / "the cache" / f"flatc-{VERSION}"


@pytest.fixture
def fake_download(monkeypatch):
    monkeypatch.setattr(executable, "_download", lambda prefix, _: fake_flatc(prefix / "bin", VERSION))


@pytest.mark.posix("the stand-ins for flatc are shell scripts")
def test_the_variable_wins_over_the_path(cache, tmp_path, monkeypatch):
    on_path = fake_flatc(tmp_path / "path", VERSION)
    assert find_flatc() == on_path
    monkeypatch.setenv("FLATC", str(chosen := fake_flatc(tmp_path / "my tools", "1.0")))
    assert find_flatc() == chosen


def test_a_wrong_variable_is_an_error(cache, monkeypatch):
    monkeypatch.setenv("FLATC", "no-such-flatc")
    with pytest.raises(FlatcError, match="FLATC is set to no-such-flatc"):
        find_flatc()


@pytest.mark.posix("the stand-ins for flatc are shell scripts")
def test_another_version_is_passed_over_and_ours_fetched_once(cache, fake_download, tmp_path, capsys):
    fake_flatc(tmp_path / "path", "2.0.8")
    assert find_flatc() == find_flatc() == cache / "bin" / "flatc"
    out, err = capsys.readouterr()
    assert (out, err.count(f"Fetching flatc {VERSION}")) == ("", 1)


@pytest.mark.posix("the stand-ins for flatc are shell scripts")
def test_a_half_deleted_copy_is_fetched_again(cache, fake_download):
    write_files(cache, {"lib/left-over": ""})
    assert find_flatc().is_file()


@pytest.mark.posix("the stand-ins for flatc are shell scripts")
def test_racing_fetches_leave_one_copy(cache, monkeypatch):
    barrier = threading.Barrier(4, timeout=30)

    def download(prefix, _):
        fake_flatc(prefix / "bin", VERSION)
        barrier.wait()

    monkeypatch.setattr(executable, "_download", download)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: run_flatc(["--version"]), range(4))) == {f"flatc version {VERSION}\n"}
    assert list(cache.parent.iterdir()) == [cache]


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """A folder that stands in for conda-forge."""
    monkeypatch.setattr(executable, "_CHANNEL", (tmp_path / "channel").as_uri())
    return tmp_path / "channel"


def test_a_failed_fetch_says_what_to_do_and_leaves_nothing(cache, channel):
    with pytest.raises(FlatcError, match=r"(?s)cannot fetch flatc .*channel.* FLATC"):
        find_flatc()
    assert list(cache.parent.iterdir()) == []
    assert "rattler" not in sys.modules  # Its threads can crash the process as that exits.


@pytest.mark.posix("the stand-ins for flatc are shell scripts")
def test_a_fetch_installs_the_package(cache, channel, tmp_path):
    record = {"name": "flatbuffers", "version": VERSION, "build": "0", "build_number": 0, "subdir": "noarch"}
    name = f"flatbuffers-{VERSION}-0.tar.bz2"
    fake_flatc(tmp_path / "package/bin", VERSION)
    write_files(tmp_path / "package", {"info/index.json": json.dumps(record), "info/files": "bin/flatc\n"})
    write_files(channel, {"noarch/repodata.json": json.dumps({"packages": {name: record}})})
    with tarfile.open(channel / "noarch" / name, "w:bz2") as archive:
        for folder in ("info", "bin"):
            archive.add(tmp_path / "package" / folder, folder)
    assert run_flatc(["--version"]) == f"flatc version {VERSION}\n"


@pytest.mark.posix("the stand-ins for flatc are shell scripts")
@pytest.mark.parametrize("headers", ["24 3 25", "23 5 26", None])
def test_the_headers_have_the_version_of_the_chosen_flatc(cache, tmp_path, monkeypatch, headers):
    monkeypatch.setenv("FLATC", str(fake_flatc(tmp_path / "old/bin", "24.3.25")))
    if headers:
        parts = zip(("MAJOR", "MINOR", "REVISION"), headers.split(), strict=True)
        text = "".join(f"#define FLATBUFFERS_VERSION_{part} {number}\n" for part, number in parts)
        write_files(tmp_path, {"old/include/flatbuffers/base.h": text})
    if headers == "24 3 25":
        assert include_dir() == tmp_path / "old/include"
    else:
        with pytest.raises(FlatcError, match=r"is flatc 24\.3\.25, and .* lacks the headers"):
            include_dir()


@pytest.mark.witness
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux takes the cache's place from a variable")
def test_a_real_fetch(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "my cache"), "FLATC": "", "PATH": ""}
    code = "from pyschema.flatc import run_flatc; print(run_flatc(['--version']))"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == f"flatc version {VERSION}", done.stderr
    assert "Fetching flatc" in done.stderr


def test_the_headers_come_with_it():
    assert (include_dir() / "flatbuffers" / "verifier.h").is_file()


def test_a_path_is_never_taken_for_an_option(tmp_path):
    write_files(tmp_path, {"-a b.fbs": "table T {}"})
    run_flatc(["-b", "--schema", Path("-a b.fbs")], cwd=tmp_path)
    assert (tmp_path / "-a b.bfbs").is_file()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("table T { Warned: Missing; }", "type referenced but not defined"),
        ("table T {} /// No.", "line on its own"),
    ],
)
def test_an_error_has_flatcs_reason_and_no_more(tmp_path, text, message):
    with pytest.raises(FlatcError, match=message) as caught:
        reflect(write_files(tmp_path, {"s.fbs": text}))
    assert str(tmp_path / "s.fbs") in str(caught.value)
    assert "\n" not in str(caught.value)
