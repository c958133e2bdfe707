"""Helpers that know nothing of schemas: files, wording, literals, lazy imports and the names in pickles."""
