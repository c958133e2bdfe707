"""Room lost to padding, and alignment that is asked for in vain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pyschema.checks.findings import Finding, finding
from pyschema.model import Declaration, Schema, Struct, Table, inline_size, lay_out_struct


def wasted_padding(struct: Declaration, schema: Schema) -> Iterator[Finding]:
    """Padding that another order of the fields would save. What every order needs is no finding."""
    if not isinstance(struct, Struct):
        return
    sizes = {field.name: inline_size(field.type, schema.declarations) for field in struct.fields}
    # A size is a multiple of its alignment, so the widest alignment first leaves no gaps.
    order = sorted(sizes, key=lambda name: -sizes[name][1])
    _, smallest, _ = lay_out_struct(map(sizes.__getitem__, order), struct.force_align)
    if smallest < struct.size:
        message = (
            f"{struct.name} takes {struct.size} bytes, where another order of its fields takes {smallest}"
        )
        found = finding("struct-padding", struct.name, message, struct.position)
        yield replace(found, fix=found.fix.format(order=", ".join(order)))


def ignored_alignment(declaration: Declaration) -> Iterator[Finding]:
    """The model leaves force_align among the plain attributes just where flatc makes no use of it."""
    if not isinstance(declaration, Table | Struct):
        return
    for element in (declaration, *declaration.fields):
        if "force_align" in element.attributes:
            subject = declaration.name if element is declaration else f"{declaration.name}.{element.name}"
            message = f"force_align has no effect on {subject}, so its bytes are not aligned as it says"
            yield finding("ignored-alignment", subject, message, element.position)
