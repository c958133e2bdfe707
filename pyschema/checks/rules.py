"""The rules of `pyschema check`."""

from typing import NamedTuple


class Rule(NamedTuple):
    level: str
    fix: str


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

RULES = GENERATED | HANDWRITTEN
