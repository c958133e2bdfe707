"""Print a requirement for each lower bound in pyproject.toml, which pins that package to it."""

import re
import tomllib
from pathlib import Path


def pinned_requirements(pyproject: str) -> list[str]:
    """The bounds of the build, of the package and of its `dev` extra. `a>=1.2,<2` gives `a==1.2`."""
    tables = tomllib.loads(pyproject)
    requirements = [
        *tables["build-system"]["requires"],
        *tables["project"]["dependencies"],
        *tables["project"]["optional-dependencies"]["dev"],
    ]
    bounds = [re.match(r"([\w.-]+).*?[>~]=\s*([\w.]+)", requirement) for requirement in requirements]
    return sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})


if __name__ == "__main__":
    print(*pinned_requirements((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8")), sep="\n")
