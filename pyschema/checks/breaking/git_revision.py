"""Files as they were at one commit of a git repository."""

from __future__ import annotations

import errno
import glob
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pyschema.errors import Error
from pyschema.files import StrPath

_SET_BY_HOOKS = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
"""git sets these variables for a hook. They are right only in the folder where the hook starts."""


class Revision:
    def __init__(self, ref: str, near: Path) -> None:
        """`near` is a file or folder in the repository. It need not exist any more."""
        self.ref = ref
        folder = next(each for each in (near.resolve(), *near.resolve().parents) if each.is_dir())
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top.returncode:
            raise Error(f"--against needs a git repository at {folder}: {os.fsdecode(top.stderr).strip()}")
        self.top = Path(os.fsdecode(top.stdout).removesuffix("\n")).resolve()
        self.commit = self._object(f"{ref}^{{commit}}")
        """None before a repository's first commit, when there are no files yet."""
        if self.commit is None and ref != "HEAD":
            raise Error(f"git knows no commit `{ref}`; in a shallow clone, fetch it first")
        self._contents: dict[Path, bytes | None] = {}

    def read(self, path: StrPath) -> bytes:
        """A file's bytes at the commit. What git ignores or cannot see is read as it is now."""
        absolute = self._in_tree(path)
        if (content := self._remembered(absolute)) is not None:
            return content
        outside = not absolute.is_relative_to(self.top)
        if outside or (absolute.is_file() and _git(self.top, "check-ignore", "--", absolute).returncode == 0):
            return absolute.read_bytes()
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))

    def has(self, path: Path) -> bool:
        return self._remembered(self._in_tree(path)) is not None

    def is_ancestor_of_head(self) -> bool:
        """Whether the commit is part of the history of what is checked out."""
        return (
            not self.commit
            or _git(self.top, "merge-base", "--is-ancestor", self.commit, "HEAD").returncode != 1
        )

    def moved(self, old: Sequence[Path], new: Sequence[Path]) -> dict[Path, Path]:
        """For each of the `new` files that git takes for a moved one, which of the `old` files it was.

        git compares copies, because it would not see a file in the repository before that is added.
        """
        if not (old and new):
            return {}
        originals = {}
        with tempfile.TemporaryDirectory(prefix="pyschema-") as scratch:
            for side, paths, read in (("old", old, self.read), ("new", new, Path.read_bytes)):
                for number, path in enumerate(paths):
                    name = f"{side}/{side}{number}/{path.name}"
                    originals[name] = path
                    Path(scratch, name).parent.mkdir(parents=True)
                    Path(scratch, name).write_bytes(read(path).replace(b"\r\n", b"\n"))
            flags = ["--no-index", "--find-renames", "-l0", "--diff-filter=R", "--name-status", "-z"]
            words = os.fsdecode(_git(Path(scratch), "diff", *flags, "old", "new").stdout).split("\0")
        return {originals[now]: originals[was] for was, now in zip(words[1::3], words[2::3], strict=True)}

    def everywhere(self, name: str) -> list[Path]:
        """The files in any folder of the repository whose names match a glob pattern."""
        return [Path(os.path.relpath(path)) for path in self.matching(self.top, f"**/{name}")]

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """The files that a glob pattern finds from `folder`."""
        if self.commit is None:
            return []
        while not folder.is_dir():
            folder, pattern = folder.parent, f"{glob.escape(folder.name)}/{pattern}"
        listed = _git(
            folder, "grep", "-lz", "--no-full-name", "-e", "", self.commit, "--", f":(glob){pattern}"
        )
        return [folder / name.partition(":")[2] for name in os.fsdecode(listed.stdout).split("\0") if name]

    def _object(self, name: str) -> str | None:
        found = _git(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
        return None if found.returncode else found.stdout.decode().strip()

    def _in_tree(self, path: StrPath) -> Path:
        """An absolute path. Links inside the repository stay, to be followed as they were at the commit."""
        absolute = Path(os.path.abspath(path))
        above = next((folder for folder in reversed(absolute.parents) if folder.resolve() == self.top), None)
        return self.top / absolute.relative_to(above) if above else absolute.resolve()

    def _remembered(self, absolute: Path) -> bytes | None:
        if absolute not in self._contents:
            self._contents[absolute] = self._stored(absolute)
        return self._contents[absolute]

    def _stored(self, path: Path) -> bytes | None:
        if self.commit is None or not path.is_relative_to(self.top):
            return None
        inner = path.relative_to(self.top)
        for folder in list(reversed(inner.parents))[1:]:
            is_submodule = (self.top / folder / ".git").exists()
            if is_submodule and (pinned := self._object(f"{self.commit}:{folder.as_posix()}")):
                return Revision(pinned, self.top / folder)._stored(path)
        request = os.fsencode(f"{self.commit}:{inner.as_posix()}\n")
        answer = _git(
            self.top, "cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=request
        ).stdout
        kind, _, content = answer.partition(b"\n")
        return content[:-1] if kind == b"blob" else None


def _git(folder: Path, *arguments: StrPath, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _SET_BY_HOOKS}
    return subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True, env=environment)
