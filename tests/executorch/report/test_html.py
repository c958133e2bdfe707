import html
import json
import re
import subprocess

import numpy as np
import pytest

from pyschema.executorch import html_page, inspect_file, save_data
from tests.support import need_program
from tests.support.damage import edited
from tests.support.traces import timed, write_trace
from tests.support.weights import SAMPLES

MARKUP = "\"'></b></td><img src=x><script>document.title=1</script>{{ 7*7 }}&amp;"

# The page forbids scripts, so it is measured from a frame around it.
PROBE = """<pre id=out></pre><iframe src=page.html width=1200 height=900 onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  const width = () => page.querySelector('section:last-of-type .frame').offsetWidth;
  const found = {
    foreign: all('img, script, link').length, text: page.body.innerText,
    tips: all('.frame b').map(b => b.title),
    drawn: all('.frame b').filter(b => b.offsetWidth && b.offsetHeight).length, widths: [width()],
  };
  for (const zoom of all('input:not(:checked)')) { zoom.click(); found.widths.push(width()); }
  out.textContent = JSON.stringify(found);
"></iframe>"""


@pytest.fixture
def file_with_markup(request, tmp_path):
    def rename(program):
        program.execution_plan[0].name = program.execution_plan[0].operators[0].name = MARKUP

    if request.param == "program":
        return edited(SAMPLES / "mlp.pte", tmp_path / "m.pte", rename)
    if request.param == "trace":
        events = [
            timed(MARKUP, 0, 50),
            *(timed("a", at, at + 2) for at in (50, 60, 70)),
            timed("all", 0, 1000),
        ]
        return write_trace(tmp_path / "t.etdp", events)[0]
    save_data(tmp_path / "w.ptd", {MARKUP: np.ones(2)})
    return tmp_path / "w.ptd"


each_kind = pytest.mark.parametrize("file_with_markup", ["program", "data", "trace"], indirect=True)


@each_kind
def test_names_are_escaped_and_nothing_is_fetched(file_with_markup):
    page = html_page(inspect_file(file_with_markup))
    assert MARKUP in html.unescape(page)
    assert not re.search(r"<img|<script|<link|https?:|url\(", page)


@pytest.mark.witness
@each_kind
def test_in_chromium(file_with_markup, tmp_path):
    (tmp_path / "page.html").write_text(html_page(inspect_file(file_with_markup)), encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--allow-file-access-from-files",
    ]
    command = [need_program("chromium"), *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=120
    ).stdout
    found = json.loads(html.unescape(re.search('<pre id="out">(.*?)</pre>', dom.decode())[1]))
    assert found["foreign"] == 0
    assert MARKUP in found["text"]
    assert found["drawn"] == len(found["tips"]) >= 3
    if file_with_markup.suffix == ".etdp":
        assert any(tip.startswith(MARKUP) for tip in found["tips"])
        assert [round(width / found["widths"][0]) for width in found["widths"]] == [1, 10, 100]


def test_a_crowded_picture_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr("pyschema.inspection.render.page.MOST_BOXES", 4)
    assert "Only the largest 4 of 6 are drawn." in html_page(inspect_file(SAMPLES / "mlp.pte"))
