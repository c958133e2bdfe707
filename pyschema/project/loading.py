"""`load` makes mirrors without files: it runs in memory the source that `generate` would write."""

from __future__ import annotations

import hashlib
import json
import linecache
import sys
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from pyschema import model
from pyschema.emit.forms import DEFAULT_COMMAND, DefaultVectors, Form, Forms, Style
from pyschema.emit.package import Package
from pyschema.errors import Error
from pyschema.idl import parse_schema
from pyschema.support.files import StrPath
from pyschema.support.pickling import former_names, public_in
from pyschema.support.wording import suggestion


class UnknownTypeError(Error, KeyError):
    """A name is not that of one type. It is a `KeyError`, without the quotes that one puts round its text."""

    __str__ = Error.__str__


class LoadedMirror(Mapping[str, Any]):
    """The classes of a schema by qualified name. A shorter name will do where only one type ends with it."""

    def __init__(self, schema: model.Schema, types: dict[str, Any], modules: list[ModuleType]) -> None:
        self.schema = schema
        """The model that the classes were made from."""
        self.modules = modules
        """The mirror's modules. The last is that of the file that was named."""
        self._types = types

    @property
    def root(self) -> Any:
        """The class of the schema's root_type."""
        if self.schema.root is None:
            raise Error(f"{self.schema.files[-1].path} has no root_type; choose a table by its name")
        return self._types[self.schema.root]

    def __getitem__(self, name: str) -> Any:
        """Find a table, struct, enum or union; or the class of a union's tag, by its Python name."""
        if name in self._types:
            return self._types[name]
        matches = {full: cls for full, cls in self._types.items() if full.endswith(f".{name}")} or {
            f"{module.__name__.rpartition('.')[2]}.{name}": cls
            for module in self.modules
            if isinstance(cls := vars(module).get(name), type) and cls.__module__ == module.__name__
        }
        if len(matches) == 1:
            return matches.popitem()[1]
        path = self.schema.files[-1].path
        if matches:
            raise UnknownTypeError(f"in {path}, `{name}` could be {' or '.join(matches)}")
        hint = suggestion(str(name), map(model.short_name, self._types))
        raise UnknownTypeError(f"{path} has no type called `{name}`; {hint}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def __repr__(self) -> str:
        return f"<LoadedMirror of {self.schema.files[-1].path!r}>"


def load(
    path: StrPath | bytes | bytearray | memoryview,
    include: Iterable[StrPath] = (),
    *,
    forms: Mapping[str, Form] | None = None,
    arrays: bool = False,
    default_vectors: DefaultVectors = "absent",
) -> LoadedMirror:
    """Make the classes of a schema. The same schema gives the same classes; a changed one, new ones.

    Args:
        path: A .fbs or .bfbs file, or the bytes of a .bfbs.
        include: Folders to search for the files that it includes.
        forms: Python forms for vector fields, as in `[tool.pyschema.forms]`.
        arrays: Make a numpy array of every other vector of numbers, except `[ubyte]`.
        default_vectors: Whether a vector that a constructor does not mention is left out, or written empty.
    """
    if isinstance(path, bytes | bytearray | memoryview):
        schema = parse_schema("schema.bfbs", read=lambda _: bytes(path))
    else:
        schema = parse_schema(path, include)
    return mirror_of(schema, forms or {}, Style(arrays, default_vectors))


def mirror_of(
    schema: model.Schema, forms: Mapping[str, Form] = {}, style: Style | None = None
) -> LoadedMirror:
    """Make the classes of a model."""
    package = Package([schema])
    texts = package.mirrors(Forms(forms, lambda _: style or Style()), DEFAULT_COMMAND)
    modules, (entry,) = import_sources(texts), package.entries
    types = {name: getattr(modules[module], attr) for name, (module, attr) in entry.classes.items()}
    return LoadedMirror(schema, types, [modules[name] for name in entry.modules])


def import_sources(texts: Mapping[str, str]) -> dict[str, ModuleType]:
    """Import texts, given by module name, as one package. Equal texts give the same modules."""
    document = json.dumps(dict(texts), sort_keys=True).encode()
    package = f"_pyschema_{hashlib.sha256(document).hexdigest()[:16]}"
    with _lock:
        if package not in sys.modules:
            if _importer not in sys.meta_path:
                sys.meta_path.insert(0, _importer)
            _importer.packages[package] = dict(texts), zlib.compress(document)
        return {name: import_module(f"{package}.{name}") for name in texts}


class _ModuleName(str):
    """The `__module__` of loaded classes.

    Pickle stores a class as its module's name and its own, and this name pickles as a call that brings the
    module into being. So a process that never loaded the schema can read the pickle.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        package, _, module = self.partition(".")
        return restore_module, (package, module, _importer.packages[package][1])


@public_in("pyschema.pickles")
def restore_module(package: str, module: str, compressed: bytes) -> str:
    """Bring a loaded mirror's module into being from the source that a pickle carries."""
    name = f"{package}.{module}"
    if name not in sys.modules:
        import_sources(json.loads(zlib.decompress(compressed)))
    return name


class _Importer:
    """Finds and runs the modules of the packages that exist only in memory."""

    def __init__(self) -> None:
        self.packages: dict[str, tuple[dict[str, str], bytes]] = {}
        """The texts of each package's modules, and the same compressed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package not in self.packages or (module and module not in self.packages[package][0]):
            return None
        return ModuleSpec(name, self, is_package=not module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        package, _, name = module.__name__.partition(".")
        if name:
            text, file = self.packages[package][0][name], f"<{package}>/{name}.py"
            module.__name__, module.__file__ = _ModuleName(module.__name__), file
            linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))


_importer = _Importer()
_lock = threading.RLock()
__getattr__ = former_names(__name__)
