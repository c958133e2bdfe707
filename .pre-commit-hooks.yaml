- id: pyschema-fmt
  name: pyschema fmt
  description: Format the FlatBuffers schemas of this commit.
  entry: pyschema fmt
  language: python
  files: \.fbs$
  require_serial: true

- id: pyschema-lint
  name: pyschema lint
  description: Fail if a configured schema has something that will cause trouble.
  entry: pyschema lint
  language: python
  pass_filenames: false
  always_run: true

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
