"""`make bench`: each module's `rows()` times pyschema beside a peer, in turns, within one run."""
