"""No two modules import each other, directly or in a ring: not in functions, for type checking or lazily."""

import ast
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

from tests.support import ROOT

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "pyschema").rglob("*.py")
}


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph("pyschema", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def sources_with(*words):
    texts = {module: path.read_text("utf-8") for module, path in SOURCES.items()}
    return {module: text for module, text in texts.items() if any(word in text for word in words)}


def test_imports_go_one_way(imports):
    assert "pyschema.runtime.binary.decode" in imports["pyschema.runtime.mirror.base"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_every_lazy_import_is_also_one_that_tools_can_see(imports):
    lazy = sources_with("import_lazily(", "export_lazily(")
    assert "pyschema" in lazy
    for module, text in lazy.items():
        strings = {node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant)}
        published = {"pyschema", "pyschema.pickles"}  # `public_in` names these, and imports nothing.
        assert strings.intersection(SOURCES) - published <= imports[module], module


def test_no_other_code_imports_by_name():
    assert set(sources_with("import_module(", "__import__(")) == {
        "pyschema.support.lazy",
        "pyschema.support.pickling",  # It imports for pickle, which knows only names.
        "pyschema.project.loading",  # It imports the mirrors that it has made.
        "pyschema.cli",  # The commands, none of which imports it.
    }


def test_no_command_imports_the_group(imports):
    assert [module for module, found in imports.items() if "pyschema.cli" in found] == ["pyschema.__main__"]
