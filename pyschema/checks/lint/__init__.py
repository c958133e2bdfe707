"""`pyschema lint`: what flatc accepts in a schema, but will cause trouble later.

`run` chooses the files and applies the settings, and `rule` gives a rule its form. Each other module holds
the rules about one subject.
"""
