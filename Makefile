# Each target sets up its own virtual environment. Only make and Python 3.11 to 3.14 are needed.
#   make test PYTHON=python3.13 VENV=.venv-3.13 EXTRAS=test,jax ARGS='-x tests/codegen'

PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
ARGS ?=

BIN := $(VENV)/bin

.PHONY: test test-long demo bench lint clean

test: $(VENV)/installed-$(EXTRAS)
	$(BIN)/python -m pytest $(ARGS)

test-long: $(VENV)/installed-$(EXTRAS)
	$(BIN)/python -m pytest --hypothesis-profile=long tests/properties $(ARGS)

demo: $(VENV)/installed
	@$(BIN)/python examples/demo.py

bench: $(VENV)/installed-bench
	@$(BIN)/python benchmarks/run.py $(ARGS)

lint: $(VENV)/installed-dev,test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' \
		|| { echo "$(PYTHON) is not Python 3.11 to 3.14: try make PYTHON=python3.13" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
