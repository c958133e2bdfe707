# Every target sets up .venv by itself. `make PYTHON=python3.12 ...` picks the interpreter for a new one.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: regen check test test-uncompiled compile test-outside lint bench clean

regen: compile  ## Write the mirrors and the other languages' bindings from schema/
	$(BIN)/python scripts/regen.py

check: compile  ## Fail if the schemas, the mirrors and flatc disagree
	$(BIN)/pyschema check

test: compile  ## The tests that need nothing but this clone
	$(BIN)/pytest -q -n auto -m "not corpus and not witness"

test-uncompiled: $(VENV)/.dev  ## The runtime's tests again, on its source
	PYSCHEMA_UNCOMPILED=1 $(BIN)/pytest -q -n auto -m "not corpus and not witness" tests/runtime tests/cli

test-outside: $(VENV)/.witness compile  ## The tests that need the corpus or outside witnesses; anything missing is a failure
	PYSCHEMA_REQUIRE_ALL=1 $(BIN)/pytest -q -n auto -m "corpus or witness"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(VENV)/.bench compile  ## Speed beside the peers, as ratios within one run
	$(BIN)/python -m scripts.bench $(ARGS)

compile: $(VENV)/.dev  ## Build the runtime's extension again if its sources have changed
	@$(BIN)/python scripts/compile.py

clean:
	rm -rf $(VENV) build dist pyschema/runtime/_build.*.txt
	find pyschema/runtime -name '*.so' -delete -o -name '*.pyd' -delete

$(VENV)/.dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@

$(VENV)/.witness $(VENV)/.bench: $(VENV)/.%: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet -e ".[dev,$*]"
	touch $@
