"""What `--against` reads from git: submodules, links, failures, and none of the user's settings."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.checks.breaking.test_history import against, commit, git, write
from tests.support import run_cli

M = "table M { hp: int; } root_type M;"
WIDER = M.replace("int", "long")
OTHER = "table Other {} root_type Other;"


def configure(*patterns, include=()):
    write("pyproject.toml", f"[tool.pyschema]\nschemas = {list(patterns)}\ninclude = {list(include)}\n")


def refusal(*arguments):
    result = run_cli("breaking", "--against", "HEAD", *arguments)
    assert result.exit_code == 2, result.output
    return result.output


def add_submodule(source, path, folder="."):
    git("-c", "protocol.file.allow=always", "submodule", "add", source, path, folder=folder)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    write(tmp_path / "app/own.fbs", "table Own {}")
    monkeypatch.chdir(tmp_path / "app")
    git("init")
    configure("**/*.fbs")


@pytest.fixture
def library(tmp_path):
    write(tmp_path / "lib/m.fbs", M)
    write(tmp_path / "lib/other.fbs", OTHER)
    git("init", folder=tmp_path / "lib")
    commit(tmp_path / "lib")
    return tmp_path / "lib"


@pytest.fixture
def vendor(library):
    add_submodule(library, "vendor")
    commit()


def test_the_ref_is_that_of_the_repository_where_the_command_runs(vendor, monkeypatch):
    write("vendor/m.fbs", WIDER)
    commit("vendor")
    assert against() == against("vendor/m.fbs") == ["field-type-changed"]
    monkeypatch.chdir("vendor")
    assert against("m.fbs") == []


@pytest.mark.parametrize("pattern", ["*/**/*.fbs", "vendor/*.fbs", "*/[mo]*.fbs", "../app/vendor/*.fbs"])
def test_a_schema_deleted_in_a_submodule(vendor, pattern):
    configure(pattern)
    commit()
    Path("vendor/m.fbs").unlink()
    commit("vendor")
    assert against() == against("vendor/m.fbs") == ["schema-removed"]


@pytest.mark.parametrize("folder", ["vendor", "copies"])
def test_a_submodule_replaced_by_copies(vendor, folder):
    git("rm", "vendor")
    write(f"{folder}/m.fbs", WIDER)
    write(f"{folder}/other.fbs", OTHER)
    assert against() == against(f"{folder}/m.fbs") == ["field-type-changed"]
    shutil.rmtree(".git/modules")
    assert "the submodule vendor" in refusal()


def test_copies_in_a_submodule_that_is_not_checked_out_are_compared(vendor):
    git("submodule", "deinit", "vendor")
    write("vendor/m.fbs", WIDER)
    assert against() == ["field-type-changed", "schema-removed"]


def test_copies_replaced_by_a_submodule(library):
    write("vendor/m.fbs", WIDER)
    commit()
    git("rm", "-r", "vendor")
    add_submodule(library, "vendor")
    assert against() == against("vendor/m.fbs") == ["field-type-changed"]


def test_a_submodule_that_is_new_moved_or_removed(library):
    commit()
    add_submodule(library, "vendor")
    assert against() == against("vendor/m.fbs") == []
    commit()
    git("mv", "vendor", "moved")
    write("moved/m.fbs", WIDER)
    assert against() == against("moved/m.fbs") == ["field-type-changed"]
    git("rm", "-f", "moved")
    assert against() == ["schema-removed"] * 2


def test_a_submodule_in_a_submodule(vendor, library):
    add_submodule(library, "inner", folder="vendor")
    commit("vendor")
    commit()
    write("vendor/inner/m.fbs", WIDER)
    assert against() == ["field-type-changed"]
    git("submodule", "deinit", "-f", "inner", folder="vendor")
    assert against() == []


def test_a_submodule_that_is_not_checked_out_matters_only_if_it_changed(vendor):
    write("vendor/m.fbs", WIDER)
    commit("vendor")
    git("add", "vendor")
    git("submodule", "deinit", "-f", "vendor")
    assert "the submodule vendor" in refusal()
    commit()
    assert against() == []


def test_a_schema_of_another_repository_is_refused(library):
    commit()
    shutil.copytree(library, "clone")
    assert "another repository" in refusal("clone/m.fbs")
    assert "another repository" in refusal("own.fbs", library / "m.fbs")
    assert against(library / "m.fbs") == []


@pytest.mark.parametrize("name", ["HEAD", "HEAD:deep", "HEAD:deep/m.fbs", "HEAD:pyproject.toml"])
def test_a_lost_object_is_no_absent_file(name):
    write("deep/m.fbs", M)
    commit()
    digest = subprocess.check_output(["git", "rev-parse", name], text=True).strip()
    Path(".git/objects", digest[:2], digest[2:]).unlink()
    assert "git" in refusal()
    assert "git" in refusal("deep/m.fbs")


def test_a_damaged_branch_is_no_empty_history():
    commit()
    (branch,) = Path(".git/refs/heads").iterdir()
    branch.write_text("")
    assert "git" in refusal()


def test_without_git(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "cannot run git" in refusal()


@pytest.mark.parametrize(
    "variable",
    [
        *("GIT_LITERAL_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"),
        *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_TRACE"),
    ],
)
def test_the_users_settings_change_nothing(vendor, tmp_path, monkeypatch, variable):
    write(tmp_path / "settings", "[color]\nui = always\n[grep]\nfullName = true\n[submodule]\nrecurse = true")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    monkeypatch.setenv(variable, "1")
    Path("vendor/m.fbs").unlink()
    assert against() == ["schema-removed"]


@pytest.mark.parametrize("excludes", [".git/info/exclude", "../.gitignore"])
def test_the_users_excludes_do_not_pass_off_a_new_file_as_the_old(excludes):
    configure("own.fbs", include=["inc"])
    write("own.fbs", 'include "m.fbs";')
    write("inc/m.fbs", M)
    commit()
    write(excludes, "*.fbs")
    git("config", "core.excludesFile", os.path.abspath("../.gitignore"))
    write("m.fbs", WIDER)
    assert against() == ["field-type-changed"]


def test_a_replaced_commit_is_read_as_it_is():
    write("m.fbs", M)
    commit()
    git("tag", "first")
    write("m.fbs", WIDER)
    commit()
    git("replace", "first", "HEAD")
    assert run_cli("breaking", "--against", "first").exit_code == 1


def test_links_are_followed_as_they_were(vendor):
    configure("linked/*.fbs", "own.fbs")
    Path("linked").symlink_to("vendor")
    Path("loop").symlink_to(".")
    commit()
    assert against() == []
    Path("linked").unlink()
    write("linked/m.fbs", WIDER)
    assert against() == ["field-type-changed", "schema-removed"]


def test_a_link_from_outside_leads_to_the_old_file():
    write("m.fbs", M)
    commit()
    write("m.fbs", WIDER)
    Path("../link.fbs").symlink_to("app/m.fbs")
    assert against("../link.fbs") == ["field-type-changed"]


@pytest.mark.parametrize("name", ["a b.fbs", "é[1].fbs", ":x.fbs", "line\nbreak.fbs"])
def test_unusual_file_names(name):
    write(name, M)
    commit()
    Path(name).unlink()
    assert against() == ["schema-removed"]
