PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
DEPENDS := requirements.txt constraints.txt pyproject.toml

.PHONY: run setup test lint examples

run: setup
	$(BIN)/wordfold serve --open $(ARGS)

setup: .venv/.runtime

test: lint
	$(BIN)/python tests/ensure_browser.py
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.test node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	npm run --silent lint

examples: setup
	$(BIN)/python -m demo.lab.examples

.venv/.runtime: $(DEPENDS)
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.test: .venv/.runtime
	$(INSTALL) --editable ".[test]"
	touch $@

node_modules/.installed: package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@
