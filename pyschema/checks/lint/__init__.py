"""`pyschema lint`: what flatc accepts in a schema, but will cause trouble later.

`run` chooses the files and applies the settings. Each other module holds the rules about one subject.
"""
