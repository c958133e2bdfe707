"""The CI gate: `drift`, `breaking` and `lint`, and the findings, rules and settings that they share."""
