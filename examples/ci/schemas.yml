# Copy this to .github/workflows/schemas.yml in a project that has [tool.pyschema].
name: Schemas

on:
  pull_request:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      # A pull request is checked out as a merge commit. Its first parent is the branch that it targets.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # Change this to however your project installs pyschema-fbs (from a path or a git URL).
      - name: Install
        run: python -m pip install .

      - name: Schemas are formatted
        run: pyschema fmt --check

      - name: Schemas pass lint
        if: ${{ !cancelled() }}
        run: pyschema lint --format github

      - name: Mirrors follow the schemas
        if: ${{ !cancelled() }}
        run: pyschema check --format github

      # Delete a waiver once its change is merged: a stale one fails the next pull request.
      - name: Nothing breaks
        if: ${{ !cancelled() }}
        run: pyschema breaking --against HEAD^ --format github
