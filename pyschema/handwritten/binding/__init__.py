"""`bind` makes the plans on which the codecs read and write hand-written dataclasses."""
