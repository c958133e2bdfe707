"""Only the module that stored pickles name. `bind` is in `pyschema.handwritten`."""
