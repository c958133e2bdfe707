# Every target sets up .venv by itself. `make PYTHON=python3.12 ...` picks the interpreter for a new one.
PYTHON ?= python3
VENV ?= .venv
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := $(VENV)/$(SCRIPTS)

.PHONY: regen check test test-uncompiled test-lowest test-python3.14 compile test-outside lint bench clean

regen: compile  ## Write the mirrors and the other languages' bindings from schema/
	$(BIN)/python scripts/regen.py

check: compile  ## Fail if the schemas, the mirrors and flatc disagree
	$(BIN)/pyschema check

test: compile  ## The tests that need nothing but this clone
	$(BIN)/pytest -q -n auto -m "not corpus and not witness"

test-uncompiled: $(VENV)/.dev  ## The runtime's tests again, on its source
	PYSCHEMA_UNCOMPILED=1 $(BIN)/pytest -q -n auto -m "not corpus and not witness" tests/runtime tests/cli

test-lowest: $(VENV)-lowest/.dev compile  ## `make test` with each dependency at its lower bound
	$(MAKE) test VENV=$(VENV)-lowest

test-python3.14: $(VENV)-3.14/.dev  ## `make test` on the newest Python that is supported
	$(MAKE) test VENV=$(VENV)-3.14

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
	rm -rf $(VENV) $(VENV)-lowest $(VENV)-3.14 $(VENV)-conda build dist pyschema/runtime/_build.*.txt
	find pyschema/runtime -name '*.so' -delete -o -name '*.pyd' -delete

$(VENV)/.dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	touch $@

$(VENV)/.witness $(VENV)/.bench: $(VENV)/.%: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet -e ".[dev,$*]"
	touch $@

# The build runs in this environment too, so that its own bounds are tried. It finds the extension up to date.
$(VENV)-lowest/.dev: pyproject.toml scripts/lower_bounds.py | compile
	$(BIN)/python -m venv --clear $(@D)
	$(BIN)/python scripts/lower_bounds.py > $(@D)/pins.txt
	$(@D)/$(SCRIPTS)/python -m pip install --quiet -r $(@D)/pins.txt editables
	$(@D)/$(SCRIPTS)/python -m pip install --quiet -r $(@D)/pins.txt --no-build-isolation -e ".[dev]"
	touch $@

# Python 3.14 comes from PATH, or else from conda-forge. `*_cp314` is the build that has the GIL.
$(VENV)-3.14/.dev: pyproject.toml | $(VENV)/.dev
	python3.14 -m venv $(@D) 2>/dev/null || { \
	    $(BIN)/python -P pyschema/flatc/download.py conda-forge "python 3.14.* *_cp314" \
	        $(abspath $(VENV)-conda/python) $(abspath $(VENV)-conda/downloads) && \
	    $(VENV)-conda/python/bin/python3.14 -m venv --clear $(@D); }
	$(@D)/$(SCRIPTS)/python -m pip install --quiet -e ".[dev]"
	touch $@
