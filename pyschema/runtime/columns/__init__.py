"""Many tables as one sequence for each field. Stored pickles name `Column` in this package."""

from pyschema.lazy import export_lazily

export_lazily(globals(), {"Column": "to_numpy"})
