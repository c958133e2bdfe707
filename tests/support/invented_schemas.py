"""Seeded, valid schemas that use the whole language."""

import random

_SIGNED = {"byte": 8, "short": 16, "int32": 32, "long": 64}
_UNSIGNED = {"ubyte": 8, "uint16": 16, "uint": 32, "ulong": 64}
INTEGERS = {
    **{name: (-(1 << bits - 1), (1 << bits - 1) - 1) for name, bits in _SIGNED.items()},
    **{name: (0, (1 << bits) - 1) for name, bits in _UNSIGNED.items()},
}
FLOAT_DEFAULTS = ["0", "1.5", "-2.25", ".5", "1e3", "0x1.8p1", "inf", "-inf", "nan", '"7"', "0.1", "rad(180)"]
ODD_NAMES = [
    "class",
    "from",
    "None",
    "type",
    "list",
    "bytes",
    "to_json",
    "view",
    "_",
    "_x",
    "self",
    "table",
    "n",
]
NAMESPACES = ["", "one", "one.two", "other"]


def invent_schema(seed, *, printable=True, cpp=False):
    """The text of a schema whose root is its last table.

    `printable` leaves out what `flatc --json` cannot print. `cpp` leaves out what its C++ cannot compile:
    some names, 16 bytes of padding in a struct, and keyed structs behind a 64-bit offset.

    """
    return _Inventor(random.Random(seed), printable, cpp).schema()


class _Inventor:
    def __init__(self, rng, printable, cpp):
        self.rng, self.printable, self.cpp = rng, printable, cpp
        self.lines = ['attribute "note";']
        self.enums, self.unkeyed = {}, []
        self.structs, self.unions, self.tables, self.declared = [], [], [], []

    def chance(self, probability):
        return self.rng.random() < probability

    def name(self, stem, index):
        return f"{self.rng.choice(NAMESPACES)}.{stem}{index}".lstrip(".")

    def declare(self, keyword, name, rest):
        namespace, _, bare = name.rpartition(".")
        self.lines += [f"namespace {namespace};", f"/// The {keyword} {bare}.", f"{keyword} {bare}{rest}"]
        self.declared.append(name)

    def schema(self):
        rng = self.rng
        self.tables = [self.name("T", index) for index in range(rng.randint(2, 5))]
        for index in range(rng.randint(1, 3)):
            self.enum(self.name("E", index))
        for index in range(rng.randint(1, 3)):
            self.struct(self.name("S", index))
        self.table(self.tables[0])
        for index in range(rng.randint(1, 2)):
            self.union(self.name("U", index))
        for name in self.tables[1:]:
            self.table(name)
        self.lines.append(f"root_type {self.tables[-1]};")
        if self.chance(0.5):
            self.lines.append('file_identifier "INV1";')
        return "\n".join(self.lines) + "\n"

    def enum(self, name):
        rng = self.rng
        underlying = rng.choice(list(INTEGERS))
        low, high = INTEGERS[underlying]
        flags = low == 0 and self.chance(0.4)
        if flags:
            values = rng.sample(range(min(high.bit_length(), 63)), rng.randint(1, 4))
        else:
            values = [0, *rng.sample([1, 2, 7, 100, min(high, 2**63 - 1), low or 3], rng.randint(0, 4))]
            rng.shuffle(values)
        members = [f"M{index}" for index in range(len(values))]
        self.enums[name] = (members, flags)
        body = ", ".join(f"{member} = {value}" for member, value in zip(members, values, strict=True))
        self.declare("enum", name, f" : {underlying}{' (bit_flags)' * flags} {{ {body} }}")

    def scalar(self):
        return self.rng.choice([*INTEGERS, "bool", "float", "double", "ubyte", "int32", *self.enums])

    def field_names(self, count):
        names = [f"f{index}" for index in range(count)]
        if count and not self.cpp:
            for odd in self.rng.sample(ODD_NAMES, 2):
                names[self.rng.randrange(count)] = odd
        return names

    def struct(self, name):
        rng = self.rng
        fields, keyed = [], False
        for field in self.field_names(rng.randint(1, 4)):
            type_ = rng.choice(self.structs) if self.structs and self.chance(0.25) else self.scalar()
            if self.chance(0.25):
                type_ = f"[{type_}:{rng.randint(1, 3)}]"
            # flatc's JSON reader leaves a vector in no order if the key is an array.
            compared = type_ if self.printable else type_.strip("[").partition(":")[0]
            key = not keyed and compared in INTEGERS and self.chance(0.25)
            keyed |= key
            fields.append(f"{field}: {type_}{' (key)' * key};")
        aligned = f" (force_align: {16 if self.cpp else 32})" if self.chance(0.15) else ""
        self.declare("struct", name, f"{aligned} {{ {' '.join(fields)} }}")
        self.structs.append(name)
        self.unkeyed += [name] * (not keyed)

    def union(self, name):
        rng = self.rng
        held = [*self.tables, *self.structs, "string"]
        members, plain, value = [], set(), 0
        for index, type_ in enumerate(rng.choices(held, k=rng.randint(1, 5))):
            aliased = type_ == "string" or type_ in plain or self.chance(0.3)
            plain.add(type_)
            value += rng.choice([1, 1, 1, 40])
            members.append(f"{f'A{index}: ' * aliased}{type_} = {value}")
        underlying = "" if self.printable else rng.choice(["", " : uint16", " : int32"])
        self.declare("union", name, f"{underlying} {{ {', '.join(members)} }}")
        self.unions.append(name)

    def table(self, name):
        rng = self.rng
        is_root = name == self.tables[-1]
        fields = [self.field() for _ in range(rng.randint(6, 14) if is_root else rng.randint(0, 8))]
        if is_root:
            fields.append((f"[{rng.choice(self.tables[:-1])}]", []))
        if self.chance(0.3):
            fields.insert(0, (rng.choice(["string", *INTEGERS]), ["key"]))
        if self.chance(0.4):
            slot = -1
            for type_, attributes in rng.sample(fields, len(fields)):
                slot += 2 if type_.partition(" ")[0].strip("[]") in self.unions else 1
                attributes.append(f"id: {slot}")
        lines = [
            f"  {field}: {type_}" + (f" ({', '.join(attributes)});" if attributes else ";")
            for field, (type_, attributes) in zip(self.field_names(len(fields)), fields, strict=True)
        ]
        self.declare("table", name, " {\n" + "\n".join(lines) + "\n}")

    def field(self):
        """A type, with its default if any, and attributes."""
        rng = self.rng
        if self.chance(0.35):
            type_, attributes = self.scalar_field()
        else:
            type_, attributes = self.offset_field()
        if "required" not in attributes and self.chance(0.06):
            attributes.append("deprecated")
        if self.chance(0.05):
            attributes.append(rng.choice(["note", "note: 3", 'note: "a \\"b\\""']))
        return type_, attributes

    def scalar_field(self):
        rng, type_ = self.rng, self.scalar()
        if type_ in ("uint", "ulong") and self.chance(0.2):
            return type_, [f'hash: "fnv1a_{INTEGERS[type_][1].bit_length()}"']
        if self.chance(0.4):
            return type_, []
        if self.chance(0.3):
            default = "null"
        elif type_ in self.enums:
            default = rng.choice(self.enums[type_][0])
        elif type_ in INTEGERS:
            default = rng.choice([1, "0x7f", "010", *INTEGERS[type_]])
        else:
            default = rng.choice(["true", "false", "1"] if type_ == "bool" else FLOAT_DEFAULTS)
        return f"{type_} = {default}", []

    def offset_field(self):
        rng = self.rng
        kind = rng.choice(["string", "struct", "table", "table", "union", "scalars", "scalars", "special"])
        if kind == "special":
            return self.special_field()
        element = {
            "string": "string",
            "struct": rng.choice(self.structs),
            "table": rng.choice(self.tables),
            "union": rng.choice(self.unions or ["string"]),
            "scalars": self.scalar(),
        }[kind]
        is_vector = kind == "scalars" or self.chance(0.4)
        may_recurse = kind == "union" or (kind == "table" and element not in self.declared)
        attributes = ["required"] if not may_recurse and self.chance(0.12) else []
        if is_vector and kind == "scalars" and self.chance(0.2):
            attributes.append(f"force_align: {rng.choice([8, 16, 32])}")
        if is_vector:
            return f"[{element}]" + " = []" * (kind != "union" and self.chance(0.1)), attributes
        if element == "string":
            attributes += ["shared"] * self.chance(0.2)
            return "string" + rng.choice(["", "", "", ' = "abc"', ' = ""']), attributes
        return element, attributes

    def special_field(self):
        choices = [("[ubyte]", ["flexbuffer"])]
        if nestable := [name for name in self.tables if name in self.declared]:
            choices += [("[ubyte]", [f'nested_flatbuffer: "{self.rng.choice(nestable)}"'])]
        if not self.printable:
            element = self.rng.choice(
                ["ubyte", "int32", "double", *(self.unkeyed if self.cpp else self.structs)]
            )
            choices += [
                ("string", ["offset64"]),
                (f"[{element}]", ["offset64"]),
                (f"[{element}]", ["vector64"]),
            ]
        return self.rng.choice(choices)
