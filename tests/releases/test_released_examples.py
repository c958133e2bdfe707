"""The examples in the manual of the last release still run."""

import io
import subprocess
import tarfile

import pytest

from tests.support import ROOT, missing
from tests.support.manual import examples, run_examples

RELEASE = "aa172f7"
"""The commit of release 0.2.0."""


@pytest.mark.witness
def test_the_examples_of_the_last_release_run(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing(f"the history back to {RELEASE}")
    release = tmp_path / "release"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release, filter="data")
    pages = [page for page in [release / "README.md", *release.glob("docs/*.md")] if examples(page)]
    assert len(pages) > 10
    for page in pages:
        run_examples(page, release, tmp_path / page.stem)
