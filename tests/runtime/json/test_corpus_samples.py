"""Every public sample survives binary to binary and binary to JSON to binary, as flatc sees it."""

import json

import pytest

import pyschema
from tests.support import corpus_files
from tests.support.flatc_json import flatc_decode, flatc_encode
from tests.support.zoo import exactly

pytestmark = pytest.mark.corpus


def samples(key):
    found = []
    for manifest in (param.values[0] for param in corpus_files("schemas/manifest.json")):
        for entry in json.loads(manifest.read_bytes()):
            schema = manifest.parent / entry["schema"]
            include = [manifest.parent / folder for folder in entry["include"]]
            for sample in entry.get(key, []):
                sample = sample if isinstance(sample, dict) else {"file": sample}
                name = f"{entry['schema']}-{sample['file'].rpartition('/')[2]}"
                found.append(pytest.param(schema, include, manifest.parent / sample["file"], sample, id=name))
    return found


@pytest.mark.parametrize(("schema", "include", "path", "sample"), samples("samples"))
def test_a_buffer_survives(schema, include, path, sample):
    mirror, root, prefixed = pyschema.load(schema, include), sample.get("root_type"), sample["size_prefixed"]
    cls = mirror[root] if root else mirror.root
    value = cls.from_bytes(path.read_bytes(), size_prefixed=prefixed)
    text = value.to_json(indent=2)
    if path.name == "annotated_binary.bin" and schema.stem.endswith("_old"):  # Written with a newer schema.
        with pytest.raises(pyschema.EncodeError, match="drop_unknown"):
            cls.from_json(text).to_bytes()
        value = cls.from_bytes(cls.from_json(text).to_bytes(drop_unknown=True))
        text = value.to_json()
    if path.name in ("AddModel.pte", "KeywordSpotting.pte"):  # The only samples with bytes after the buffer.
        with pytest.raises(pyschema.EncodeError, match="drop_trailing"):
            cls.from_json(text).to_bytes()
        value = cls.from_bytes(path.read_bytes()[: pyschema.buffer_end(cls, path.read_bytes())])
        text = value.to_json()
    ours = value.to_bytes(size_prefixed=prefixed)
    assert cls.from_json(text).to_bytes(size_prefixed=prefixed) == ours
    assert exactly(cls.from_bytes(ours, size_prefixed=prefixed)) == exactly(value)

    original, rewritten = flatc_decode(schema, [path.read_bytes(), ours], include, root, prefixed)
    assert rewritten == original
    if "keep_order" not in text:  # flatc sorts what it reads.
        assert flatc_decode(schema, flatc_encode(schema, [text], include, root), include, root) == [original]


@pytest.mark.parametrize(("schema", "include", "path", "sample"), samples("json_samples"))
def test_json_reads_as_flatc_reads_it(schema, include, path, sample):
    cls = pyschema.load(schema, include).root
    if path.name == "evolution_v1.json":  # flatc takes this, and writes a value that no reader can reach.
        with pytest.raises(pyschema.DecodeError, match="`j_type` is missing"):
            cls.from_json(path.read_bytes())
        return
    ours = cls.from_json(path.read_bytes()).to_bytes()
    (theirs,) = flatc_encode(schema, [path.read_bytes()], include)
    text = cls.from_bytes(theirs).to_json()
    assert cls.from_bytes(ours).to_json().replace("-nan", "nan") == text  # flatc drops the sign of a NaN.
    if "vector64" in schema.read_text("utf-8"):  # flatc may put padding between the length and the elements.
        return
    (through_flatc,) = flatc_encode(schema, [text], include)
    assert cls.from_bytes(through_flatc).to_json() == text
