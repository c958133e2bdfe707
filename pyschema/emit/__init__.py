"""This package turns schemas into mirrors: the source of a package with one module for each .fbs file.

`package` is the way in. `module_map` and `symbols` name the modules and classes, `forms` and `field_writer`
decide how fields are held, and the other writers put that into text through a `module_scope`.
"""
