// For each case in a JSON file: check that our buffer unpacks to the object that the case describes, and pack
// that object. Prints the packed buffers as a JSON list of base64.

const assert = require("node:assert");
const { readFileSync } = require("node:fs");
const { Builder, ByteBuffer } = require("flatbuffers");
const kinds = require("./dist/kinds.js");

function revive(_, value) {
  if (value?.$bigint) return BigInt(value.$bigint);
  if (value?.$number) return Number(value.$number);
  if (!value?.$class) return value;
  return Object.assign(new kinds[value.$class](), value.fields);
}

const packed = JSON.parse(readFileSync(process.argv[2], "utf8"), revive).map(({ object, ours, prefixed }) => {
  const bytes = new ByteBuffer(new Uint8Array(Buffer.from(ours, "base64")));
  const item = prefixed ? kinds.Item.getSizePrefixedRootAsItem(bytes) : kinds.Item.getRootAsItem(bytes);
  assert.deepStrictEqual(item.unpack(), object);
  // A typed array over a vector throws unless the vector is aligned, even if it is empty.
  for (const name of ["littles", "halves", "counts", "sizes", "ratios", "exacts"]) {
    assert.deepStrictEqual(Array.from(item[`${name}Array`]() ?? []), object[name]);
  }

  const builder = new Builder();
  builder.finish(object.pack(builder), "KIND", prefixed);
  return Buffer.from(builder.asUint8Array()).toString("base64");
});
console.log(JSON.stringify(packed));
