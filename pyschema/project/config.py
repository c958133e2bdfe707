"""These classes hold the table `[tool.pyschema]` of a pyproject.toml, and say where it lies."""

from __future__ import annotations

import glob
import os
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pyschema.emit.forms import DEFAULT_COMMAND, DefaultVectors, Form
from pyschema.errors import Error
from pyschema.project.toml_tables import read_table
from pyschema.support.files import StrPath
from pyschema.support.wording import suggestion

MIRRORS = "python"
"""The language that stands for pyschema's own output. flatc's Python output is `flatc-python`."""

BINARY_SCHEMA = "bfbs"
"""The language that stands for the schema itself in binary, which pyschema writes without flatc."""

GRPC = "grpc"
"""The language that stands for the mirrors together with the modules for their services."""

_LANGUAGES = (
    *(BINARY_SCHEMA, GRPC),
    *(MIRRORS, "cpp", "csharp", "dart", "flatc-python", "go", "java", "jsonschema", "kotlin", "kotlin-kmp"),
    *("lobster", "lua", "nim", "php", "rust", "swift", "ts"),
)
_OTHER_NAMES = {"c++": "cpp", "c#": "csharp", "golang": "go", "py": MIRRORS, "typescript": "ts"}


def language_name(typed: str) -> str:
    """Give flatc's name for a language."""
    name = typed.strip().lower()
    name = _OTHER_NAMES.get(name, name)
    if name not in _LANGUAGES:
        raise Error(f"there is no language called `{typed}`; {suggestion(name, _LANGUAGES)}")
    return name


@dataclass(frozen=True)
class Language:
    """`[tool.pyschema.languages.NAME]`: bindings that flatc writes."""

    output: str = ""
    flags: list[str] = field(default_factory=list)
    committed: bool = True
    """Whether `pyschema check` expects the files to be there and up to date."""


@dataclass(frozen=True)
class Config:
    """The table as it is written. Its paths count from the folder of pyproject.toml."""

    schemas: list[str] = field(default_factory=list)
    """Files or glob patterns."""
    include: list[str] = field(default_factory=list)
    output: str | None = None
    """The package that gets the mirrors. Without it none are generated."""
    modules: dict[str, str] = field(default_factory=dict)
    """Module names, by the name of the .fbs file or the end of its path."""
    imports: dict[str, str] = field(default_factory=dict)
    """The modules that already have the classes of included files, by the same keys."""
    forms: dict[str, Form] = field(default_factory=dict)
    """Python forms of vectors, by `field`, `Table.field` or `namespace.Table.field`."""
    default_vectors: DefaultVectors | None = None
    """What a vector is when a mirror's constructor does not mention it. None keeps what a run chose."""
    arrays: bool | None = None
    """Whether vectors of numbers are numpy arrays, unless `forms` has them. None keeps what a run chose."""
    stubs: bool = True
    """Whether each mirror gets a .pyi file, from which type checkers learn the types of its views."""
    languages: dict[str, Language] = field(default_factory=dict)
    command: str = DEFAULT_COMMAND
    """What messages and generated files tell people to run."""
    check: dict[str, Any] = field(default_factory=dict)
    """Read by `pyschema check`."""
    breaking: dict[str, Any] = field(default_factory=dict)
    """Read by `pyschema breaking`."""
    lint: dict[str, Any] = field(default_factory=dict)
    """Read by `pyschema lint`."""


@dataclass(frozen=True)
class Project:
    """A configuration, and the place that its paths count from."""

    config: Config
    file: Path | None = None
    """Its pyproject.toml. None if it was given as arguments, whose paths count from the working folder."""
    grpc: bool = False
    """Whether the mirrors get modules for their services. It is not among `config.languages`."""

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path()

    @property
    def where(self) -> str:
        """How a message about the configuration starts."""
        return f"{self.file}: tool.pyschema"

    @property
    def schemas(self) -> list[Path]:
        """The entry files, with patterns expanded."""
        found: list[Path] = []
        for pattern in self.config.schemas:
            if not (matches := self.matching(pattern)):
                raise Error(f"{self.where}.schemas: no file matches `{pattern}`")
            found += matches
        return list(dict.fromkeys(found))

    def matching(self, pattern: str) -> list[Path]:
        if self.file is None or (self.folder / pattern).is_file():
            return [self.folder / pattern]
        names = glob.glob(pattern, root_dir=self.folder, recursive=True)
        return [self.folder / name for name in sorted(names)]

    def holds(self, folder: Path) -> bool:
        """Say whether this project is the nearest one above a folder."""
        nearest = find_project(folder)
        return nearest is not None and nearest.folder.resolve() == self.folder.resolve()

    @property
    def include(self) -> list[Path]:
        return [self.folder / folder for folder in self.config.include]

    @property
    def output(self) -> Path | None:
        return None if self.config.output is None else self.folder / self.config.output


def find_project(start: StrPath = ".") -> Project | None:
    """Find the nearest pyproject.toml with `[tool.pyschema]`, from the folder `start` upwards."""
    first = Path(os.path.abspath(start))
    for folder in (first, *first.parents):
        file = folder / "pyproject.toml"
        if file.is_file():
            near = Path.cwd().is_relative_to(folder)
            if project := read_project(os.path.relpath(file) if near else file):
                return project
    return None


def require_project(start: StrPath = ".") -> Project:
    """Find the project for a command that was given no schema and so cannot do without one."""
    project = find_project(start)
    if project is None:
        raise Error(
            f"no schema was named, and no pyproject.toml in or above {os.path.abspath(start)} "
            "has a [tool.pyschema] table"
        )
    return project


def read_project(file: StrPath) -> Project | None:
    """Read the project that a pyproject.toml describes, or give None if it has no `[tool.pyschema]`."""
    path = Path(file)
    table = pyschema_table(path.read_bytes(), path)
    if table is None:
        return None
    config = read_table(Config, table, f"{path}: tool.pyschema")
    try:
        languages = {language_name(name): language for name, language in config.languages.items()}
        if MIRRORS in languages:
            raise Error("the mirrors' folder is tool.pyschema.output; flatc's own Python is `flatc-python`")
        grpc = languages.pop(GRPC, None)
        if grpc and not (config.output and grpc in (Language(), Language(config.output))):
            raise Error("`grpc = {}` takes no keys, and writes beside the mirrors in tool.pyschema.output")
    except Error as error:
        raise Error(f"{path}: tool.pyschema.languages: {error}") from None
    for name, language in languages.items():
        if not language.output:
            raise Error(f"{path}: tool.pyschema.languages.{name} needs the key `output`")
    return Project(replace(config, languages=languages), path, grpc is not None)


def pyschema_table(content: bytes, path: Path) -> Any:
    """Give the unchecked `[tool.pyschema]` in the content of a pyproject.toml, or None if there is none."""
    try:
        tools = tomllib.loads(content.decode("utf-8-sig")).get("tool")
    except UnicodeDecodeError:
        raise Error(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise Error(f"{path} is not valid TOML: {error}") from None
    return tools.get("pyschema") if isinstance(tools, dict) else None
