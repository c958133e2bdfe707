"""The CI gate: drift between schemas and mirrors, and breaking changes between versions of a schema."""
