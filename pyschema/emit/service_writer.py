"""The module beside a mirror that declares its file's gRPC services, under grpcio's usual names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pyschema import model
from pyschema.emit.module_scope import ModuleScope
from pyschema.emit.module_writer import Block, joined, with_header
from pyschema.emit.python_names import claim
from pyschema.emit.python_text import INDENT, Group, assignment, call, docstring, quoted, statement
from pyschema.emit.symbols import Source, Symbol
from pyschema.errors import Error

_KINDS = {"none": "unary_unary", "server": "unary_stream", "client": "stream_unary", "bidi": "stream_stream"}
_NAMES = ("{}Stub", "{}Servicer", "add_{}Servicer_to_server")


class ServiceWriter:
    def __init__(
        self, source: Source, services: Sequence[model.Service], types: Mapping[str, Symbol]
    ) -> None:
        """`types` has the tables that the services may use, by qualified name."""
        self.source, self.name = source, f"{source.module}_grpc"
        self._services, self._types = services, types
        stems = [model.short_name(service.name) for service in services]
        if len(set(stems)) < len(stems):
            stems = [service.name.replace(".", "_") for service in services]
        taken: set[str] = set()
        self._names = [
            claim((name.format(stem) for name in _NAMES), lambda _: False, taken) for stem in stems
        ]
        methods = [method for service in services for method in service.methods]
        used = [types[name] for method in methods for name in (method.request, method.response)]
        own = [Symbol(source, name) for names in self._names for name in names]
        self._scope = ModuleScope(own, used, (attr for service in services for attr in _attrs(service)))

    def text(self, command: str) -> str:
        definitions = [
            "\n".join(block)
            for service, names in zip(self._services, self._names, strict=True)
            for block in self._definitions(service, *names)
        ]
        body = "\n\n\n".join([joined(self._scope.imports()), *definitions])
        return with_header(body, self.name, self.source, command, {"N802", "N815", *self._scope.waived})

    def _definitions(self, service: model.Service, stub: str, servicer: str, add: str) -> Iterator[Block]:
        word, doc, attrs = self._scope.word, docstring(service.doc, INDENT), _attrs(service)
        with self._scope.inside_class(attrs):
            methods = [self._method(service, *pair) for pair in zip(service.methods, attrs, strict=True)]
        declared = [line for lines, _ in methods for line in lines]
        yield [*statement(f"class {stub}({word('Stub')}[{word('AnyChannel')}]):"), joined([doc, declared])]
        yield [f"class {servicer}:", joined([doc, *(lines for _, lines in methods)])]
        parameters = [f"servicer: {servicer}", f"server: {word('Server')}"]
        yield [
            *statement(Group(f"def {add}(", parameters, ") -> None:")),
            *statement(call(word("serve"), stub, "servicer", "server"), INDENT),
        ]

    def _method(self, service: model.Service, method: model.Method, attr: str) -> tuple[Block, Block]:
        """Write a method's lines in the stub, and those in the servicer."""
        if method.streaming not in _KINDS:
            raise Error(
                f"{method.position}: `streaming` is one of {', '.join(_KINDS)}, not {method.streaming!r}"
            )
        word, kind = self._scope.word, _KINDS[method.streaming]
        request = self._scope.symbol(self._types[method.request])
        response = self._scope.symbol(self._types[method.response])
        declaration = call(word(kind), quoted(f"/{service.name}/{method.name}"), request, response)
        taken = f"request: {request}"
        if kind.startswith("stream"):
            taken = f"request_iterator: {word('Requests')}[{request}]"
        given = f"{word('Replies' if kind.endswith('stream') else 'Reply')}[{response}]"
        signature = Group(f"def {attr}(", ["self", taken, f"context: {word('Context')}"], f") -> {given}:")
        in_stub = [*assignment(attr, declaration, INDENT), *docstring(method.doc, INDENT)]
        return in_stub, [
            *statement(signature, INDENT),
            *docstring(method.doc, INDENT * 2),
            f"{INDENT * 2}raise {word('unimplemented')}(context)",
        ]


def _attrs(service: model.Service) -> list[str]:
    return claim((method.name for method in service.methods), lambda _: False, set())
