"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from pyschema.cli import COMMANDS
from tests.support import ROOT, need_module
from tests.support.manual import examples, run_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    for extra in re.findall(r"(?m)^(?:import|from) (pyarrow|grpc|mcap)", "\n".join(examples(page))):
        need_module(extra)
    run_examples(page, ROOT, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_page_and_command_is_listed():
    readme, commands = (path.read_text("utf-8") for path in (PAGES[0], ROOT / "docs" / "commands.md"))
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert [name for name in COMMANDS if f"`{name} " not in commands] == []
