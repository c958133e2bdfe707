"""`assert_no_drift` runs the drift check as one line of a test suite."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from pathlib import Path

from pyschema.checks.drift.run import check_mirror, check_project
from pyschema.checks.printing import as_text
from pyschema.support.files import StrPath

__all__ = ["assert_no_drift"]


def assert_no_drift(path: StrPath = ".", *mirrors: StrPath, include: Iterable[StrPath] = ()) -> None:
    """Raise AssertionError with the findings of `pyschema check`, if there are any.

    What could not be checked is a warning.

    Args:
        path: A file or folder in the project, such as the test's `__file__`. With `mirrors`, their schema.
        mirrors: Files or module names, as for `--mirror`.
        include: Folders to look for that schema's includes in.
    """
    __tracebackhide__ = True
    if mirrors:
        report = check_mirror(Path(path), list(map(str, mirrors)), list(map(Path, include)))
    elif Path(path).suffix in (".fbs", ".bfbs"):
        raise TypeError("assert_no_drift() needs the mirror to check a schema against")
    else:
        report = check_project(path)
    for note in report.notes:
        warnings.warn(note, stacklevel=2)
    if report.findings:
        raise AssertionError(f"mirrors have drifted from their schemas\n{as_text(report)}")
