# Every target sets up .venv by itself. `make PYTHON=python3.12 ...` picks the interpreter for a new one.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: regen check test test-outside lint bench clean

regen: $(VENV)/.dev  ## Write the mirrors and the other languages' bindings from schema/
	$(BIN)/python scripts/regen.py

check: $(VENV)/.dev  ## Fail if the schemas, the mirrors and flatc disagree
	$(BIN)/pyschema check

test: $(VENV)/.dev  ## The tests that need nothing but this clone
	$(BIN)/pytest -q -n auto -m "not corpus and not witness"

test-outside: $(VENV)/.witness  ## The tests that need the corpus or outside witnesses; anything missing is a failure
	PYSCHEMA_REQUIRE_ALL=1 $(BIN)/pytest -q -n auto -m "corpus or witness"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(VENV)/.bench  ## Speed beside the peers, as ratios within one run
	$(BIN)/python -m scripts.bench $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(VENV)/.dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@

$(VENV)/.witness $(VENV)/.bench: $(VENV)/.%: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet -e ".[dev,$*]"
	touch $@
