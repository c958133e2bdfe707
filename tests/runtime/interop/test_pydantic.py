"""Mirrors inside pydantic's models and FastAPI's routes."""

import dataclasses
import json
import subprocess
import sys
from typing import Any

import pydantic
import pytest
from flatbuffers import flexbuffers

from pyschema.schema import Program
from tests.support import ROOT, load_text, need_module

mirror = load_text("""
    table Float { v: float; } table Double { v: double; } table Byte { v: byte; } table Long { v: long; }
    union Number { Float, Double, Byte, Long, Word: string }
    enum Mark : ubyte (bit_flags) { New, Used }
    struct Spot { at: [float:2]; }
    /// One measurement.
    table Reading { number: Number; more: [Number]; raw: [ubyte]; count: ulong; mark: Mark; spot: Spot;
                    parts: [Reading]; inner: [ubyte] (nested_flatbuffer: "Long"); }
    root_type Reading;
""")
Reading, Double, Long = mirror.root, mirror["Double"], mirror["Long"]
SAMPLE = Reading(
    number=Double(0.1),
    more=[Long(5), None, mirror["Word"]("hi")],
    raw=b"\xff\0",
    count=2**64 - 1,
    mark=mirror["Mark"](3),
    spot=mirror["Spot"]([1.0, float("inf")]),
    parts=[Reading(number=Long(5))],
    inner=Long(1),
)
NOT_UTF8 = {"$schema": "pyschema: $non_utf8=true", "number_type": "Word", "number": "\udc80"}


class Message(pydantic.BaseModel):
    reading: Reading
    either: Long | Double | str | None = None


@pytest.mark.parametrize("either", [None, "text", Long(5), Double(0.5)])
def test_a_trip_keeps_classes_and_bytes(either):
    message = Message(reading=SAMPLE, either=either)
    assert Message.model_validate_json(message.model_dump_json()) == message
    assert Message.model_validate(message.model_dump()) == message
    assert message.model_dump()["reading"] == SAMPLE.to_dict()


@pytest.mark.parametrize("bad", [{"parts": [{"count": -1}]}, Reading(parts=[Reading(count=-1)])])
def test_a_fault_is_located(bad):
    with pytest.raises(pydantic.ValidationError, match="out of range") as caught:
        Message(reading=bad)
    assert caught.value.errors()[0]["loc"] == ("reading", "parts", 0, "count")


@pytest.mark.parametrize("option", ["include", "exclude"])
@pytest.mark.parametrize(
    "fields",
    [
        set(),
        {"raw", "count"},
        {"spot": {"at": {0}}, "inner": {"v"}, "mark": ...},
        {"parts": {"__all__": {"count"}}},
        {"parts": {"__all__": {"count"}, -1: {"raw"}}},
        {"parts": {0: True}},
    ],
)
def test_include_and_exclude_work_as_on_a_dict(option, fields):
    reading = dataclasses.replace(SAMPLE, parts=[Reading(count=1, raw=b"a"), Reading(count=2, raw=b"b")])
    expected = pydantic.TypeAdapter(dict).dump_python(reading.to_dict(), **{option: fields})
    for value in (reading, Reading.view(reading.to_bytes())):
        message, options = Message(reading=value), {option: {"reading": fields}}
        assert message.model_dump(**options)["reading"] == expected
        assert json.loads(message.model_dump_json(**options))["reading"] == expected


def test_a_tag_is_selected_with_its_value():
    dump = pydantic.TypeAdapter(Reading).dump_python
    assert "number_type" not in dump(SAMPLE, exclude={"number"})
    assert dump(SAMPLE, include={"more": {2}}) == {"more_type": ["Word"], "more": ["hi"]}


def test_nothing_is_left_of_an_excluded_field():
    root = load_text("""
        table Key { from: string; }
        table T { keys: [Key]; extra: [ubyte] (flexbuffer); }
        root_type T;
    """).root
    flex = flexbuffers.Builder()
    with flex.Map():
        flex.TypedVectorFromElements("pins", [1, 2])
    value = root.from_dict({"keys": [{"from": "me"}], "extra": bytes(flex.Finish()), "$unknown": True})
    dump = pydantic.TypeAdapter(root).dump_python
    assert "extra=" in dump(value, exclude={"keys"})["$schema"]
    assert dump(value, exclude={"keys": {0: {"from_"}}, "extra": {"pins"}}) == {
        "keys": [{}],
        "extra": {},
        "$unknown": True,
    }
    assert dump(value, exclude={"keys", "extra"}) == {"$unknown": True}


def test_a_note_cannot_let_in_a_string_that_is_not_utf8():
    with pytest.raises(pydantic.ValidationError, match="writes only UTF-8") as caught:
        Message(reading=NOT_UTF8)
    assert caught.value.errors()[0]["loc"] == ("reading", "$schema")


@pytest.mark.parametrize("mode", ["validation", "serialization"])
def test_the_json_schema_describes_our_json(mode):
    reading = Message.model_json_schema(mode=mode)["$defs"]["Reading"]
    assert reading["description"] == "One measurement."
    assert reading["properties"].keys() == SAMPLE.to_dict().keys()
    assert reading["properties"]["count"]["maximum"] == 2**64 - 1
    assert reading["properties"]["parts"]["items"] == {"$ref": "#/$defs/Reading"}
    assert "execution_plan" in pydantic.TypeAdapter(Program).json_schema(mode=mode)["properties"]


def test_a_mirror_does_not_import_pydantic():
    code = (
        "import sys, pyschema.schema as s; s.Program().to_json(); assert 'pydantic_core' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.witness
def test_a_fastapi_service():
    app = need_module("fastapi").FastAPI()

    @app.post("/echo")
    def echo(reading: Reading) -> Reading:
        return Reading.from_bytes(reading.to_bytes())

    @app.get("/public", response_model_exclude={"raw"})
    def public() -> Reading:
        return SAMPLE

    client = need_module("fastapi.testclient").TestClient(app)
    assert Reading.from_json(client.post("/echo", json=SAMPLE.to_dict()).content) == SAMPLE
    assert SAMPLE.to_dict().keys() - client.get("/public").json().keys() == {"raw"}
    refused = client.post("/echo", json={"count": -1})
    assert (refused.status_code, refused.json()["detail"][0]["loc"]) == (422, ["body", "count"])
    bodies = ['{"count": NaN}', '{"\\ud800": 1}', '{"mark": "\\ud800"}', "[]", '{"spot": {}}', "7"]
    for body in [*bodies, json.dumps(NOT_UTF8)]:
        headers = {"content-type": "application/json"}
        assert client.post("/echo", content=body, headers=headers).status_code == 422
    assert (
        "number_type"
        in client.get("/openapi.json").json()["components"]["schemas"]["Reading-Input"]["properties"]
    )


def test_a_value_whose_type_pydantic_was_not_told_is_written_as_our_json():
    class Loose(pydantic.BaseModel):
        anything: Any

    assert Loose(anything=[SAMPLE]).model_dump() == {"anything": [SAMPLE.to_dict()]}
    assert json.loads(Loose(anything=SAMPLE).model_dump_json()) == {"anything": SAMPLE.to_dict()}
    assert "raw" not in Loose(anything=SAMPLE).model_dump(exclude={"anything": {"raw"}})["anything"]
