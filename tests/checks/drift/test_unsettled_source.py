"""`check` never passes in silence what running the source would contradict. Python itself is the witness."""

import runpy
import sys
from pathlib import Path

import pytest

from pyschema.checks.drift.run import check_mirror

HEAD = "import dataclasses, enum, functools, sys\nfrom dataclasses import dataclass, field\n"
HEAD += "from typing import *\n"
E = "class E(enum.IntEnum):\n    A = 0\n    B = 1\n"
M = "@dataclass\nclass M:\n    e: E = E.A\n    hp: int = HP\n"
PLAIN = "HP = 100\n" + E + M
FILES = {
    "fifty.py": "HP = 50",
    "lowering.py": "import hundred; hundred.HP = 5",
    "hundred.py": "HP = 100",
    "s.fbs": "enum E: byte { A, B } table M { e: E; hp: int = 100; }",
}

CONSTANTS = [
    "if sys.platform == 'wasi':\n    HP = 100\nelse:\n    HP = 50",
    "if TYPE_CHECKING:\n    HP = 100\nelse:\n    HP = 50",
    "try:\n    from nowhere import HP\nexcept ImportError:\n    HP = 50",
    "try:\n    HP = 100\n    1 / 0\nexcept Exception:\n    HP = 50",
    "HP = 100\nHP += 5",
    "HP = 100\nfor HP in range(3): pass",
    "HP = 100\nwhile HP > 7: HP = 7",
    "HP = 100\nprint(HP := 5)",
    "HP = 100\nOTHER = HP = 5",
    "HP = 100\n*_, HP = 1, 2",
    "HP = 100\nmatch 5:\n    case HP: pass",
    "import contextlib\nHP = 100\nwith contextlib.nullcontext(5) as HP: pass",
    "HP = 100\ndef lower():\n    global HP\n    HP = 5\nlower()",
    "HP = 100\nglobals()['HP'] = 5",
    "HP = 100\nglobals().update(HP=5)",
    "HP = 100\nexec('HP = 5')",
    "HP = 100\nfrom fifty import *",
    "from hundred import *\nfrom fifty import *",
    "from hundred import HP\nfrom fifty import HP",
    "import hundred\nhundred.HP = 5\nHP = hundred.HP",
    "ALL = [100]\nALL[0] = 5\nHP = ALL[0]",
    "ALL = [100]\nALL.insert(0, 5)\nHP = ALL[0]",
    "class Base: HP = 100\nBase.HP = 5\nHP = Base.HP",
    "if True:\n    class Base: HP = 5\nelse:\n    class Base: HP = 100\nHP = Base.HP",
    "import lowering\nfrom hundred import HP",
    "def int(text): return 5\nHP = int('100')",
]
CLASSES = [
    E + "from fifty import *\n" + M + "HP = 100",
    PLAIN.replace("    e:", "    HP = 5\n    e:"),
    PLAIN + "    hp = 5",
    PLAIN + "    del hp",
    PLAIN + "    if True:\n        hp: int = 5",
    PLAIN + "    if False:\n        pass\n    else:\n        more: int = 5",
    PLAIN.replace("    hp:", "    if False:\n        hp:"),
    PLAIN + "    def __post_init__(self): self.hp = 5",
    PLAIN + "    def __post_init__(self): self.lower()\n    def lower(self): self.hp = 5",
    PLAIN + "    def __init__(self, e=E.A, hp=5): self.e, self.hp = e, hp",
    PLAIN.replace("= HP", "= field(**{'default': 5})"),
    PLAIN + "del M",
    PLAIN.replace("    A = 0", "    _ignore_ = 'B'\n    A = 0"),
    PLAIN + "M = dataclasses.make_dataclass('M', [])",
    PLAIN + "M.__init__.__defaults__ = (0, 5)",
    PLAIN + "for cls in [M]:\n    setattr(cls.__init__, '__defaults__', (0, 5))",
    PLAIN + "def patch(): M.__init__.__defaults__ = (0, 5)\npatch()",
    PLAIN + "list(map(lambda cls: setattr(cls.__init__, '__defaults__', (0, 5)), [M]))",
    "def lower(cls):\n    cls.hp = 5\n    return cls\n" + PLAIN.replace("class M", "@lower\nclass M"),
    "class Meta(type):\n    def __init__(cls, *_): cls.hp = 5\n" + PLAIN.replace("M:", "M(metaclass=Meta):"),
    "class Base:\n    def __init_subclass__(cls): cls.hp = 5\n" + PLAIN.replace("M:", "M(Base):"),
    "class Base: hp = 5\n" + PLAIN.replace("M:", "M(Base):").replace(" = HP", ""),
    PLAIN.replace("M:", "Base:").replace("= HP", "= 5") + "class M(Base):\n    hp: int = 100",
    PLAIN.replace("M:", "Top:")
    + "@dataclass\nclass Deep: hp: int = 5\nclass Left(Deep): pass\n@dataclass\nclass M(Left, Top): pass",
    "HP = 100\n" + E + "if False:\n" + "".join(f"    {line}\n" for line in M.splitlines()),
    PLAIN.replace("B = 1", "if False:\n        B = 1\n    else:\n        B = 2"),
    PLAIN.replace("B = 1", "B = 1\n    for _ in [1]:\n        vars()['C'] = 2\n    _ignore_ = []"),
    PLAIN.replace("B = 1", "B = enum.auto()").replace(
        "    A", "    def _generate_next_value_(*_): return 7\n    A"
    ),
    PLAIN.replace("B = 1", "B = 1\n    def __new__(cls, n):\n        return int.__new__(cls, 2 * n)"),
    "if False:\n    Hp = int\nelse:\n    Hp = str\n" + PLAIN.replace("hp: int", "hp: Hp"),
    "def kind(): return str\n" + PLAIN.replace("hp: int", "hp: kind()"),
    PLAIN.replace("    e:", "    int = str\n    e:"),
]
SETTLED = [
    PLAIN,
    PLAIN + "HP_TEXT = str(HP)\nNAMES = {each: each.name for each in E}\nNAMES[5] = ''",
    PLAIN
    + "    @property\n    def half(self): return self.hp\n    @half.setter\n    def half(self, n): pass",
    PLAIN + "    def __post_init__(self):\n        if self.hp < 0: raise ValueError(self.hp)",
    PLAIN + "import logging\nlog = logging.getLogger(__name__)\nFULL = M(E.B, hp=HP)",
    PLAIN + "@functools.cache\ndef main():\n    HP = 5\nif __name__ == '__main__':\n    HP = 5\n    main()",
    "try:\n    from typing import Final\nexcept ImportError:\n    from typing_extensions import Final\n"
    + PLAIN.replace("hp: int", "hp: Final[int]"),
    "from fifty import *\n" + PLAIN,
    "from hundred import *\n" + E + M,
    PLAIN.replace("HP = 100", "HP = 5").replace("    e:", "    HP = 100\n    e:"),
    "hp = 100\n" + E + M.replace("HP", "hp"),
    PLAIN.replace("class E", "@enum.unique\nclass E"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    yield
    for name in ("fifty", "hundred", "lowering"):
        sys.modules.pop(name, None)


def agrees_when_run():
    try:
        names = runpy.run_path("m.py")
        value, members = names["M"](), [int(member) for member in names["E"]]
        return (vars(value), members, names["M"].__dataclass_fields__["hp"].type is str) == (
            {"e": 0, "hp": 100},
            [0, 1],
            False,
        )
    except (KeyError, TypeError):
        return False


def said(source):
    Path("m.py").write_text(HEAD + source + "\n")
    report = check_mirror(Path("s.fbs"), ["m.py"])
    return [*report.findings, *report.notes]


@pytest.mark.parametrize("source", [*(f"{lines}\n{E}{M}" for lines in CONSTANTS), *CLASSES])
def test_what_running_would_contradict_is_a_finding_or_a_note(source):
    assert said(source)
    assert not agrees_when_run()


@pytest.mark.parametrize("source", SETTLED)
def test_what_the_source_settles_passes_without_a_note(source):
    assert said(source) == []
    assert agrees_when_run()


@pytest.mark.parametrize(
    "mend",
    [
        "def mend():\n    global HP\n    HP = 100\nmend()",
        "class Setup:\n    def mend():\n        global HP\n        HP = 100\nSetup.mend()",
    ],
)
def test_a_constant_that_a_function_assigns_is_not_taken_at_its_first_value(mend):
    Path("m.py").write_text(f"{HEAD}HP = 5\n{mend}\n{E}{M}")
    report = check_mirror(Path("s.fbs"), ["m.py"])
    assert agrees_when_run()
    assert report.notes and not report.findings


@pytest.mark.parametrize(
    "rebinding",
    [
        "M = E",
        "from fifty import HP as M",
        "if sys.platform == 'wasi':\n    class M:\n        e: E\n        hp: int",
    ],
)
def test_a_root_whose_name_is_bound_twice_does_not_pass(rebinding):
    Path("s.fbs").write_text(FILES["s.fbs"] + " root_type M;")
    assert said(PLAIN) == []
    assert said(PLAIN + rebinding)[0].rule == "unchecked-root"


def test_a_note_names_the_lines():
    assert said(PLAIN + "import far\nfar.patch(M)\nfrom far import *") == [
        "the effect of lines 12, 13, 14 of m.py was not checked, since only running the code would tell"
    ]


def test_a_class_that_is_only_like_a_type_does_not_stand_for_it():
    found = said(PLAIN.replace("class M", "class Other") + "    more: int = 0")
    assert sorted(finding.rule for finding in found) == ["extra-type", "missing-type"]
