"""`pyschema.bind`: the codecs of mirrors, for dataclasses that are kept by hand."""
