"""Every rule of the gate: what it hurts, and what to do about it."""

from typing import Literal, NamedTuple, TypeAlias

Level: TypeAlias = Literal["wire", "json", "source"]

LEVELS: tuple[Level, ...] = ("wire", "json", "source")
"""From the gravest down. Checking at one level takes in those before it."""


class Rule(NamedTuple):
    level: Level | Literal["drift", "lint", "config"]
    fix: str


_APPEND = "Put it back, and give anything new the next free number."
_NEW_FIELD = "Deprecate the field as it was, and add a new one at the end of the table."
_NEW_STRUCT = "Leave the struct as it was, and add a new struct under a new field."
_OLD_NAME = "Keep the old name, or update whatever uses it and waive this."
_IF_RENAMED = ' If it was renamed, put "OLD" = "NEW" in [tool.pyschema.breaking.renames].'
_UNDO = "Undo it, or update whatever relies on it and waive this."

BREAKING = {
    "schema-removed": Rule("wire", "Keep the schema while its buffers exist." + _IF_RENAMED),
    "root-removed": Rule("wire", "Restore root_type." + _IF_RENAMED),
    "type-unpaired": Rule("wire", "If it was deleted, waive this." + _IF_RENAMED),
    "identifier-changed": Rule("wire", "Restore the file_identifier, unless this is meant as a new format."),
    "field-removed": Rule("wire", "Put the field back and mark it (deprecated)."),
    "field-moved": Rule("wire", "Add new fields at the end, or keep every slot with (id: N)."),
    "field-type-changed": Rule("wire", _NEW_FIELD),
    "slot-reused": Rule("wire", "Leave the deprecated field, and add the new one at the end of the table."),
    "default-changed": Rule("wire", "Restore the default, or add a new field that has the new one."),
    "required-added": Rule("wire", "Leave (required) off, and check for the field in the reader."),
    "required-removed": Rule("wire", "Keep the field required while old readers exist."),
    "key-changed": Rule("wire", "Keep the key as it was; sort by another in a new table."),
    "alignment-changed": Rule("wire", "Restore force_align, or add a new field with the new alignment."),
    "offset-width-changed": Rule("wire", _NEW_FIELD),
    "content-changed": Rule("wire", _NEW_FIELD),
    "kind-changed": Rule("wire", "Declare the new kind under a new name, and use it in a new field."),
    "struct-layout-changed": Rule("wire", _NEW_STRUCT),
    "width-changed": Rule("wire", "Restore the underlying type."),
    "member-removed": Rule("wire", "Keep the member, so that its number is never given out again."),
    "member-renumbered": Rule("wire", _APPEND),
    "flags-removed": Rule("wire", "Restore (bit_flags)."),
    "method-removed": Rule("wire", "Keep the method under its old name while old clients exist."),
    "streaming-changed": Rule("wire", "Leave the method as it was, and add a new one."),
    "field-renamed": Rule("json", _OLD_NAME),
    "member-renamed": Rule("json", _OLD_NAME),
    "enum-use-changed": Rule("json", _UNDO),
    "bool-widened": Rule("json", _UNDO),
    "flags-added": Rule("json", _UNDO),
    "hash-changed": Rule("json", _UNDO),
    "struct-regrouped": Rule("json", _UNDO),
    "field-deprecated": Rule("source", "Remove its uses from the code, and waive this."),
    "type-renamed": Rule("source", _OLD_NAME),
    "namespace-renamed": Rule("source", _OLD_NAME),
    "schema-renamed": Rule("source", _OLD_NAME),
    "type-replaced": Rule("source", _UNDO),
    "type-removed": Rule("source", _UNDO),
    "declaration-changed": Rule("source", _UNDO),
}

_REGENERATE = "Run `{regenerate}`, and commit what it writes."
_FOLLOW = "Edit the mirror to agree with the schema."

GENERATED = {
    "generated-stale": Rule("drift", _REGENERATE),
    "classes-differ": Rule("drift", _REGENERATE + " If that changes nothing, report a fault in pyschema."),
    "bytes-differ": Rule("drift", _REGENERATE + " If that changes nothing, report a fault in pyschema."),
}

HANDWRITTEN = {
    "missing-type": Rule("drift", "Add it to the mirror, or give the module that has it as a mirror too."),
    "extra-type": Rule("drift", "Remove it from the mirror, or add it to the schema."),
    "missing-field": Rule("drift", _FOLLOW),
    "extra-field": Rule("drift", "Remove it from the mirror, or add it at the end of the schema's table."),
    "missing-member": Rule("drift", _FOLLOW),
    "extra-member": Rule("drift", "Remove it from the mirror, or add it to the schema."),
    "wrong-name": Rule("drift", "Use the schema's name, or state yours in [tool.pyschema.check.renames]."),
    "wrong-type": Rule("drift", _FOLLOW),
    "wrong-value": Rule("drift", _FOLLOW),
    "wrong-default": Rule("drift", "Give the mirror the schema's default, or no default."),
}

_NUMBER_THEM = "State each member's number, as in `{example}`. That changes no stored byte."

LINT = {
    "name-collision": Rule("lint", "Rename one of them. Buffers hold no names, but JSON and code do."),
    "unsupported-feature": Rule("lint", "Do without the feature."),
    "struct-padding": Rule(
        "lint", "Order its fields as {order}. If it is already stored, waive this instead."
    ),
    "ignored-alignment": Rule(
        "lint", "Put force_align on a struct's declaration or on a vector, or remove it."
    ),
    "unused-include": Rule("lint", "Delete the include."),
    "duplicate-value": Rule("lint", "Give it a number of its own, or delete it."),
    "fragile-numbers": Rule("lint", _NUMBER_THEM),
    "implicit-numbers": Rule("lint", _NUMBER_THEM),
    "missing-namespace": Rule("lint", "Put `namespace NAME;` before the first declaration."),
    "missing-identifier": Rule(
        "lint",
        'Add `file_identifier "ABCD";`. If buffers are already stored without one, waive this instead.',
    ),
}
OFF_BY_DEFAULT = frozenset({"implicit-numbers"})

RULES = BREAKING | GENERATED | HANDWRITTEN | LINT | {"stale-waiver": Rule("config", "Delete the waiver.")}

WAIVABLE = {"breaking": BREAKING, "check": HANDWRITTEN, "lint": LINT}
"""The rules whose findings can be waived, by the table under [tool.pyschema] that takes the waivers."""
