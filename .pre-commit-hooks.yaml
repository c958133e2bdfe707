- id: pyschema-check
  name: pyschema check
  description: Fail if mirrors or committed bindings have drifted from their FlatBuffers schemas.
  entry: pyschema check
  language: python
  pass_filenames: false
  always_run: true

- id: pyschema-breaking
  name: pyschema breaking
  description: Fail if this commit's changes to the schemas break stored data, JSON or code.
  entry: pyschema breaking
  args: [--against, HEAD]
  language: python
  pass_filenames: false
  always_run: true
