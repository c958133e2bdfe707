"""Helpers that tests of several folders share."""

import importlib
import os
import re
import shutil
import tempfile
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import pyschema
from pyschema.cli import main

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("PYSCHEMA_CORPUS") or ROOT.parent / "shared" / "corpus")


def missing(what):
    """Skip a test for want of a tool or of data, except where all of them must be there."""
    if os.environ.get("PYSCHEMA_REQUIRE_ALL"):
        pytest.fail(f"{what} is missing, and PYSCHEMA_REQUIRE_ALL is set")
    pytest.skip(f"{what} is missing", allow_module_level=True)


def need_program(name):
    return shutil.which(name) or missing(name)


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(name)


def corpus_files(pattern):
    """Parameters for a test marked `corpus`: the corpus files that match a glob."""
    return [
        pytest.param(path, id=path.relative_to(CORPUS).as_posix()) for path in sorted(CORPUS.glob(pattern))
    ]


def run_cli(*args, input=None):
    """Run the command in this process. A traceback fails the test, as does advice that cannot be taken."""
    words = [str(arg) for arg in args]
    result = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
    if result.exit_code and (command := words and main.get_command(click.Context(main), words[0])):
        assert not foreign_options(command, words, result.stderr), result.stderr
    return result


def foreign_options(command, words, errors):
    """The options and Python keywords in a command's errors that it does not have, and was not given."""
    own = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    text = re.sub(r"`(pyschema|flatc|git|pip) [^`]*`", "", errors)  # These are other commands.
    advised = re.findall(r"(?<![\w-])--[a-z][a-z0-9-]+|\b\w+=(?:True|False)\b|Limits\(", text)
    return [name for name in advised if name not in {*own, "--help"} and name not in " ".join(words)]


def load_text(text, **options):
    """The mirror of a schema given as text."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "inline.fbs")
        path.write_text(text, encoding="utf-8")
        return pyschema.load(path, **options)
