"""No two modules import each other, directly or in a ring, not even inside functions or for type checking."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_imports_go_one_way():
    graph = grimp.build_graph("pyschema", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "pyschema.errors" in imports["pyschema.cli"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)
