"""Running the Python examples of a page of the manual."""

import re
import shutil
import subprocess
import sys


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_examples(page, project, folder):
    """Run them in order, in a folder with the project's schemas, examples and sample programs."""
    shutil.copytree(project / "tests" / "data" / "executorch", folder, dirs_exist_ok=True)
    for name in ("schema", "examples"):
        shutil.copytree(project / name, folder / name, ignore=shutil.ignore_patterns("node_modules"))
    (folder / "page.py").write_text("\n".join(examples(page)), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{page.name}: {done.stderr}"
