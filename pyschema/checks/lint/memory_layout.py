"""Room lost to padding, and alignment that is asked for in vain."""

from __future__ import annotations

from collections.abc import Iterator

from pyschema.checks.lint.rule import Linted, Problem, rule
from pyschema.model import Struct, Table, inline_size, lay_out_struct


@rule("struct-padding")
def struct_padding(linted: Linted) -> Iterator[Problem]:
    """Another order of its fields would make a struct smaller."""
    for struct, schema in linted.own_types():
        if not isinstance(struct, Struct):
            continue
        sizes = {field.name: inline_size(field.type, schema.declarations) for field in struct.fields}
        # A size is a multiple of its alignment, so the widest alignment first leaves no gaps.
        order = sorted(sizes, key=lambda name: -sizes[name][1])
        _, smallest, _ = lay_out_struct(map(sizes.__getitem__, order), struct.force_align)
        if smallest < struct.size:
            what = f"takes {struct.size} bytes, where another order of its fields takes {smallest}"
            fix = f"Order its fields as {', '.join(order)}. If it is already stored, waive this instead."
            yield Problem(struct.name, f"{struct.name} {what}", struct.position, fix)


@rule("ignored-alignment", "Put force_align on a struct's declaration or on a vector, or remove it.")
def ignored_alignment(linted: Linted) -> Iterator[Problem]:
    """The attribute force_align stands where flatc makes no use of it."""
    for record, _ in linted.own_types():
        for element in (record, *record.fields) if isinstance(record, Table | Struct) else ():
            if "force_align" in element.attributes:  # The model takes out those that have an effect.
                subject = record.name if element is record else f"{record.name}.{element.name}"
                message = f"force_align has no effect on {subject}, so its bytes are not aligned as it says"
                yield Problem(subject, message, element.position)
