"""`ModuleMap` decides which module mirrors which .fbs file, and which classes are roots."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

from pyschema import model
from pyschema.emit.forms import OptionError
from pyschema.emit.python_names import module_name
from pyschema.emit.symbols import Source, Symbol, TypeSymbol, main_namespace, symbols_of
from pyschema.errors import Error


class Module(NamedTuple):
    """One mirror module. It is that of a file, or the private one of files that need each other."""

    name: str
    source: Source | None
    doc: str
    defined: Sequence[Symbol] = ()
    namespace: str = ""
    passed_on: Sequence[Symbol] = ()
    """The symbols that it imports only so that it can export them."""


class ModuleMap:
    """Assigns each file of some entry schemas to a module of one package."""

    def __init__(
        self, schemas: Sequence[model.Schema], modules: Mapping[str, str], imports: Mapping[str, str]
    ) -> None:
        self.sources: list[Source] = []
        self._groups: list[list[Source]] = []
        """The sources, with those that need each other together."""
        self._by_meaning: dict[object, Source] = {}
        self.entries = [self._add(schema) for schema in schemas]
        """For each entry, its sources. Its own comes last."""
        self._refuse_ambiguity()
        self._take_imports(imports)
        self._settle_roots(schemas)
        # Names are compared without case, as some file systems do.
        self._taken: set[str] = set()
        self._name_modules(modules)
        defined = [symbols_of(group) for group in self._groups]
        for symbol in chain.from_iterable(defined):
            if isinstance(symbol, TypeSymbol):
                symbol.source.types[symbol.declaration.name] = symbol
        self.modules = list(chain.from_iterable(map(self._modules_of, self._groups, defined)))

    def _modules_of(self, group: Sequence[Source], symbols: Sequence[Symbol]) -> Iterator[Module]:
        first, *others = sorted(group, key=lambda source: source.module)
        if first.imported_from:
            return
        namespace = main_namespace(group)
        if not others:
            yield Module(first.module, first, first.file.doc, symbols, namespace, _foreign_root(first))
            return
        private = self._free_name(f"_{first.module}_shared")
        listing = ", ".join(source.name for source in (first, *others))
        doc = "The types of files that need each other. Import them from each file's own module."
        yield Module(private, None, f"{doc}\n\n{listing}", symbols, namespace)
        for source in group:
            source.shared_module = private
            own = [symbol for symbol in symbols if symbol.source is source]
            yield Module(source.module, source, source.file.doc, passed_on=own + _foreign_root(source))

    def _add(self, schema: model.Schema) -> list[Source]:
        files = schema.files
        reach = _reach(schema)
        # Unlike the declarations themselves, their `repr` can be hashed, and in it NaN equals NaN.
        facts = [repr([schema.declarations[name] for name in file.declarations]) for file in files]
        homes: dict[str, Source] = {}
        sources: list[Source] = []
        groups = defaultdict(list)
        for index, file in enumerate(files):
            stated = (os.path.basename(file.path), file.root, file.identifier, file.extension)
            meaning = (stated, facts[index], frozenset(facts[other] for other in reach[index]))
            if meaning not in self._by_meaning:
                source = self._by_meaning[meaning] = Source(file, schema, homes)
                self.sources.append(source)
                groups[min(other for other in reach[index] if index in reach[other])].append(source)
            sources.append(self._by_meaning[meaning])
            sources[-1].paths.add(PurePath(os.path.abspath(file.path)))
            homes.update(dict.fromkeys(file.declarations, sources[-1]))
        self._groups += groups.values()
        return sources

    def _settle_roots(self, schemas: Sequence[model.Schema]) -> None:
        """Where several files name one root, prefer the entry's statement, then that of the table's file."""
        statements = []
        for schema, sources in zip(schemas, self.entries, strict=True):
            homes = {name: source for source in sources for name in source.file.declarations}
            for file in schema.files:
                if file.root in homes:
                    is_included = file is not schema.files[-1]
                    is_foreign = is_included and file.root not in file.declarations
                    statements.append((is_included, is_foreign, homes[file.root], file.root, file))
        for is_included, _, home, root, file in sorted(statements, key=lambda statement: statement[:2]):
            first = home.roots.setdefault(root, file)
            stated = file.identifier, file.extension
            if not is_included and (first.identifier, first.extension) != stated:
                raise Error(
                    f"{first.path} and {file.path} both have the root_type {root}, but differ in "
                    "file_identifier or file_extension, and a class can carry only one; "
                    "make them agree, or generate the two into separate folders"
                )
            carried = (home.file.identifier, home.file.extension) if home.file.root == root else (None, None)
            if not is_included and home.imported_from and stated != carried:
                raise OptionError(
                    f"imports: {file.path} cannot change the file_identifier or file_extension of {root}, "
                    f"whose class comes from {home.imported_from}"
                )

    def _refuse_ambiguity(self) -> None:
        by_path: dict[PurePath, Source] = {}
        for source in self.sources:
            for path in source.paths:
                if (other := by_path.setdefault(path, source)) is not source:
                    raise Error(
                        f"{source.file.path} means one thing in {other.schema.files[-1].path} and another in "
                        f"{source.schema.files[-1].path}, where the types that it uses differ; "
                        "generate the two into separate folders"
                    )

    def _named(self, ending: str, option: str) -> Source:
        matches = [source for source in self.sources if any(ends_with(path, ending) for path in source.paths)]
        if len(matches) != 1:
            known = ", ".join(sorted(source.file.path for source in matches or self.sources))
            raise OptionError(f"{option}: `{ending}` must name one of these files: {known}")
        if matches[0].imported_from:
            raise OptionError(f"{option}: `{ending}` is already imported from {matches[0].imported_from}")
        return matches[0]

    def _take_imports(self, imports: Mapping[str, str]) -> None:
        for ending, module in imports.items():
            source = self._named(ending, "imports")
            if module and any(module_name(part) != part for part in module.split(".")):
                raise OptionError(f"imports: `{module}` is not the full name of a module, such as wire.time")
            if any(source is sources[-1] for sources in self.entries):
                raise OptionError(
                    f"imports: {source.name} is a schema to generate, not just an included file"
                )
            source.imported_from = module
        for source in filter(lambda source: source.imported_from, self.sources):
            for used in (name for part in source.declarations for name in model.referenced_by(part)):
                if not source.homes[used].imported_from:
                    raise OptionError(
                        f"imports: the classes of {source.imported_from} use {used}, which would get a "
                        f"second class here; name the module of {source.homes[used].name} too"
                    )

    def _name_modules(self, chosen: Mapping[str, str]) -> None:
        for ending, name in chosen.items():
            source = self._named(ending, "modules")
            if module_name(name) != name:
                raise OptionError(
                    f"modules: `{name}` cannot be the name of a module; try `{module_name(name)}`"
                )
            if name.lower() in self._taken:
                raise OptionError(f"modules: `{name}` is given to two files")
            source.module = name
            self._taken.add(name.lower())

        namesakes = defaultdict(list)
        for source in self.sources:
            if not source.module and not source.imported_from:
                namesakes[source.name].append(source)
        wanted = []
        for sources in namesakes.values():
            paths = [min(source.paths) for source in sources]
            common = len(set.intersection(*(set(path.parents) for path in paths)))
            for source, path in zip(sources, paths, strict=True):
                wanted.append(("_".join([*path.parent.parts[common:], path.stem]), source))
        for stem, source in sorted(wanted, key=lambda pair: (module_name(pair[0]) != pair[0], pair[0])):
            source.module = self._free_name(stem)

    def _free_name(self, stem: str) -> str:
        name = module_name(stem)
        while name.lower() in self._taken:
            name += "_"
        self._taken.add(name.lower())
        return name


def ends_with(path: str | PurePath, ending: str) -> bool:
    parts = PurePath(ending).parts
    return PurePath(path).parts[-len(parts) :] == parts


def _foreign_root(source: Source) -> list[Symbol]:
    """List a file's root if another file declares it, so that this file's module can export it too."""
    root = source.file.root or ""
    return [source.find(root)] if source.homes.get(root, source) is not source else []


def _reach(schema: model.Schema) -> list[set[int]]:
    """For each file, find the indices of the files that it needs, directly or not, and its own."""
    home = {name: index for index, file in enumerate(schema.files) for name in file.declarations}
    direct = [
        {home[used] for name in file.declarations for used in model.referenced_by(schema.declarations[name])}
        | {home[name] for name in [file.root] if name in home}
        for file in schema.files
    ]
    reach = []
    for index in range(len(direct)):
        found, frontier = {index}, {index}
        while frontier := set().union(*(direct[other] for other in frontier)) - found:
            found |= frontier
        reach.append(found)
    return reach
