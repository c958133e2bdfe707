"""The CI gate: `drift`, `breaking` and `lint`, and the report and settings that they share."""
