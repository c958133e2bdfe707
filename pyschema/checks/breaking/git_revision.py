"""A `Revision` reads files as they were at one commit of a git repository, its submodules included.

Only the commit's listing says that a file was absent: a failure of git is always an error. Git is asked
through plumbing commands alone, whose answers do not depend on anybody's settings.
"""

from __future__ import annotations

import errno
import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pyschema.errors import Error
from pyschema.support.files import StrPath
from pyschema.support.rules import shown

_FOLDER, _LINK, _SUBMODULE = "040000", "120000", "160000"
_MOST_LINKS = 40

_ACCESS_VARIABLES = (
    *("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL", "GIT_HTTP", "GIT_PROXY", "GIT_ASKPASS"),
    *("GIT_TERMINAL_PROMPT", "GIT_ALLOW_PROTOCOL", "GIT_NO_LAZY_FETCH"),
)
"""Of git's variables only these are passed on. They say what git may open or fetch, not what it reads."""


class _Entry(NamedTuple):
    mode: str
    digest: str
    repository: Path


class Revision:
    def __init__(self, ref: str, near: Path) -> None:
        """Look `ref` up where the command runs, or in the repository of `near` if that lies elsewhere."""
        self.ref = ref
        here = _repository_of(Path.cwd())
        top = here if here and near.resolve().is_relative_to(here) else _repository_of(near)
        if top is None:
            raise Error(f"--against needs a git repository, and {near.resolve()} is in none")
        self.top = top
        self._folders: dict[Path, dict[str, _Entry]] = {}
        self._submodules: list[Path] = []
        self._content = cache(lambda entry: _git(entry.repository, "cat-file", "blob", entry.digest))
        if ".." in ref or ref.startswith("^"):
            raise Error(f"--against takes one commit, and `{ref}` is a range; try `git merge-base`")
        self.commit = _commit(top, ref)
        if self.commit:
            self._list(top, top, self.commit)
        elif ref != "HEAD" or not _is_unborn(top):
            raise Error(f"git knows no commit `{ref}`; in a shallow clone, fetch it first")

    def has(self, path: StrPath) -> bool:
        entry = self._follow(path)[1]
        return entry is not None and entry.mode not in (_FOLDER, _SUBMODULE)

    def read(self, path: StrPath) -> bytes:
        """Return a file's bytes at the commit. A file that git does not keep is read as it is now."""
        target, entry = self._follow(path)
        if entry and self.has(path):
            return self._content(entry)
        if target.is_file() and self.is_unkept(target):
            return target.read_bytes()
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))

    def is_unchanged(self, path: Path) -> bool:
        """Tell from its digest, without asking git, that a file has the bytes that it had."""
        entry, content = self._follow(path)[1], path.read_bytes()
        blob = b"blob %d\0%b" % (len(content), content)
        return entry is not None and entry.digest == hashlib.sha1(blob, usedforsecurity=False).hexdigest()

    def is_unkept(self, path: Path) -> bool:
        """Tell whether a file lies outside the repository, or a .gitignore keeps it out."""
        path = path.resolve()
        if not path.is_relative_to(self.top):
            return True
        question = ("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "--stdin", "-vnz")
        answer = _git(self.top, *question, stdin=os.fsencode(path), may_say_no=True)
        source, _, pattern, *_ = answer.split(b"\0")
        return source.endswith(b".gitignore") and not pattern.startswith(b"!") and not self._staged(path)

    def is_foreign(self, path: Path) -> bool:
        """Tell whether a file belongs to a repository that is neither this one nor a submodule of it."""
        owner = _repository_of(path)
        if owner is None or owner == self.top:
            return False
        return not (owner.is_relative_to(self.top) and self._staged(owner))

    def is_ancestor_of_head(self) -> bool:
        if not self.commit:
            return True
        return _text(self.top, "merge-base", self.commit, "HEAD", may_say_no=True) == self.commit

    def everywhere(self, pattern: str) -> list[Path]:
        """List the files with a matching name, also in the submodules that were read or have been removed."""
        for path in self._submodules:
            if not (path / ".git").exists() and not self._staged(path):
                self._entries(path)
        paths = (folder / name for folder, names in self._folders.items() for name in names)
        return [Path(os.path.relpath(path)) for path in paths if fnmatch(path.name, pattern)]

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """List the files that a configured name or glob pattern found from `folder`."""
        if self.has(folder / pattern):
            return [folder / pattern]
        return [path for path in self._glob(folder, Path(pattern).parts, ()) if self.has(path)]

    def _glob(self, path: Path, parts: Sequence[str], entered: Sequence[Path]) -> Iterator[Path]:
        if not parts:
            yield path
        elif not set(parts[0]) & set("*?["):
            yield from self._glob(path / parts[0], parts[1:], entered)
        elif (folder := self._follow(path)[0]) not in entered:
            shows_hidden = parts[0].startswith(".")
            names = [name for name in self._entries(folder) if shows_hidden or not name.startswith(".")]
            if parts[0] == "**":
                yield from self._glob(path, parts[1:], ())
            rest = parts if parts[0] == "**" else parts[1:]
            for name in names:
                if fnmatch(name, parts[0]):
                    yield from self._glob(path / name, rest, (*entered, folder))

    def _follow(self, path: StrPath) -> tuple[Path, _Entry | None]:
        """Return where a path led at the commit, through the links of that time, and what stood there."""
        waiting = list(reversed(Path(path).absolute().parts))
        reached, entry, links = Path(), None, 0
        while waiting and links < _MOST_LINKS:
            name = waiting.pop()
            step, entry = reached / name, self._entries(reached).get(name)
            if entry and entry.mode == _LINK:
                target = os.fsdecode(self._content(entry))
            elif not reached.is_relative_to(self.top) and step.is_symlink():
                target = os.readlink(step)
            else:
                reached = reached.parent if name == ".." else step
                continue
            waiting += reversed(Path(target).parts)
            entry, links = None, links + 1
        return reached, entry

    def _entries(self, folder: Path) -> dict[str, _Entry]:
        """Return what a folder held. A submodule is opened only now, so an unrelated one may be absent."""
        entry = self._folders.get(folder.parent, {}).get(folder.name)
        if folder not in self._folders and entry and entry.mode == _SUBMODULE:
            self._open_submodule(folder, entry.digest)
        return self._folders.get(folder, {})

    def _open_submodule(self, folder: Path, commit: str) -> None:
        problem = f"cannot compare the submodule {shown(folder)} with what it was at {self.ref}"
        is_checked_out = (folder / ".git").exists()
        if not is_checked_out and not any(folder.glob("*")) and (pinned := self._staged(folder)):
            if pinned != commit:
                raise Error(f"{problem}: it is not checked out; run `git submodule update --init`")
            return
        # Git keeps the repository of a submodule that has since been moved or removed.
        stores = _text(self.top, "rev-parse", "--git-dir", "--git-common-dir").split("\n")
        kept = (path.parent for store in stores for path in (self.top / store).glob("modules/**/objects"))
        for repository in [folder] if is_checked_out and _commit(folder, commit) else kept:
            if _commit(repository, commit):
                return self._list(folder, repository, commit)
        raise Error(
            f"{problem}: git lacks its commit {commit}; fetch that in the submodule, or check out "
            f"{self.ref} once and run `git submodule update --init`"
        )

    def _list(self, top: Path, repository: Path, commit: str) -> None:
        self._folders[top] = {}
        for (mode, _, digest), name in _rows(repository, "ls-tree", "-rtz", "--full-tree", commit):
            path = top / name
            self._folders.setdefault(path.parent, {})[path.name] = _Entry(mode, digest, repository)
            if mode == _SUBMODULE:
                self._submodules.append(path)

    def _staged(self, path: Path) -> str | None:
        """Return the digest under which the repository around a file or submodule tracks it now."""
        around = _repository_of(path.parent) or self.top
        rows = _rows(around, "--literal-pathspecs", "ls-files", "--stage", "-z", "--", os.fspath(path))
        return next((digest for (_, digest, _), name in rows if around / name == path), None)


def _repository_of(path: Path) -> Path | None:
    path = path.resolve()
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def _commit(repository: Path, ref: str) -> str:
    """Return the digest of a commit, or nothing if the repository has none by that name."""
    name = f"{ref}^{{commit}}"
    return _text(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", name, may_say_no=True)


def _is_unborn(repository: Path) -> bool:
    branch = _text(repository, "symbolic-ref", "HEAD")
    return not _text(repository, "rev-parse", "--verify", "--quiet", branch, may_say_no=True)


def _rows(repository: Path, *arguments: str) -> Iterator[tuple[list[str], str]]:
    for row in os.fsdecode(_git(repository, *arguments)).split("\0")[:-1]:
        facts, _, name = row.partition("\t")
        yield facts.split(), name


def _text(repository: Path, *arguments: str, may_say_no: bool = False) -> str:
    return os.fsdecode(_git(repository, *arguments, may_say_no=may_say_no)).removesuffix("\n")


def _git(repository: Path, *arguments: str, stdin: bytes = b"", may_say_no: bool = False) -> bytes:
    """Run git in a work tree or a git folder. With `may_say_no`, its exit status 1 is an answer."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_ACCESS_VARIABLES)
    }
    if not (repository / ".git").exists():
        environment |= {"GIT_DIR": ".", "GIT_WORK_TREE": "."}  # Its own work tree may be gone.
    command = ["git", "--no-replace-objects", *arguments]
    try:
        done = subprocess.run(command, cwd=repository, input=stdin, capture_output=True, env=environment)
    except OSError as error:
        raise Error(f"cannot run git, which --against needs: {error.strerror}") from None
    if done.returncode and not (may_say_no and done.returncode == 1):
        cause = os.fsdecode(done.stderr).strip()
        raise Error(f"`git {' '.join(arguments)}` failed in {repository}: {cause}")
    return done.stdout
