"""`Package` writes the mirrors, stubs and service modules of some schemas."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from pyschema import model
from pyschema.emit.forms import Forms
from pyschema.emit.module_map import ModuleMap
from pyschema.emit.module_writer import ModuleWriter
from pyschema.emit.service_writer import ServiceWriter
from pyschema.emit.stub_writer import StubWriter
from pyschema.emit.symbols import Source
from pyschema.errors import Error


class Mirrored(NamedTuple):
    """Says where the types of one entry schema are in the package."""

    private_modules: tuple[str, ...]
    public_modules: tuple[str, ...]
    """The modules of its files. Its own comes last."""
    classes: Mapping[str, tuple[str, str]]
    """By qualified name: the module and the Python name of each class, or of a union's alias."""
    imported: tuple[str, ...]
    """The modules of other packages that it takes classes from."""
    services: tuple[str, ...]
    """The gRPC modules beside its modules, if those were asked for."""

    @property
    def modules(self) -> tuple[str, ...]:
        return self.private_modules + self.public_modules

    @property
    def module(self) -> str:
        return self.public_modules[-1]


class Package:
    """The mirrors of some entry schemas. A file that several of them include gets one module.

    Args:
        schemas: The entries.
        modules: Module names, by the name of a file or the end of its path. The default is the file's stem.
        imports: The modules that already have the classes of included files, by the same keys.
        grpc: The indices of the entries whose files get a module for their services.
    """

    def __init__(
        self,
        schemas: Sequence[model.Schema],
        modules: Mapping[str, str] = {},
        imports: Mapping[str, str] = {},
        grpc: Container[int] = (),
    ) -> None:
        self._map = ModuleMap(schemas, modules, imports)
        self._services: list[ServiceWriter] = []
        self.entries = [
            self._mirrored(schema, sources, index in grpc)
            for index, (schema, sources) in enumerate(zip(schemas, self._map.entries, strict=True))
        ]

    def _mirrored(self, schema: model.Schema, sources: Sequence[Source], grpc: bool) -> Mirrored:
        types = {name: symbol for source in sources for name, symbol in source.types.items()}
        services = [
            ServiceWriter(source, file.services, types)
            for file, source in zip(schema.files, sources, strict=True)
            if grpc and file.services and source.module
        ]
        self._services += services
        return Mirrored(
            tuple(dict.fromkeys(source.shared_module for source in sources if source.shared_module)),
            tuple(dict.fromkeys(source.module for source in sources if source.module)),
            {name: (symbol.source.module, symbol.public) for name, symbol in types.items()},
            tuple(source.imported_from for source in sources if source.imported_from),
            tuple(service.name for service in services),
        )

    def mirrors(self, forms: Forms, command: str) -> dict[str, str]:
        """Give the source of each module by its name. `command` is what its header tells people to run."""
        forms.check(part for source in self._map.sources if source.module for part in source.declarations)
        texts = {module.name: ModuleWriter(module, forms).text(command) for module in self._map.modules}
        taken = {name.lower() for name in texts}
        for service in self._services:
            text = service.text(command)
            if service.name.lower() in taken or texts.setdefault(service.name, text) != text:
                path = service.source.file.path
                raise Error(f"{service.name}.py is needed for the services of {path} and for another file")
        return texts

    def stubs(self, forms: Forms) -> dict[str, str]:
        """Give the text of each mirror's .pyi file, by the mirror's name."""
        return {module.name: StubWriter(module, forms).stub() for module in self._map.modules}
