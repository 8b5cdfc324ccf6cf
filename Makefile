PYTHON ?= python3
BIN := .venv/bin
# The tests start Python thousands of times, and cached bytecode halves each start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint test-slow test-sonarqube benchmark

demo: .venv/.installed
	$(BIN)/sonar demo

test: .venv/.installed-dev
	$(BIN)/pytest -q -n logical --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slow: .venv/.installed-dev
	$(BIN)/pytest -q -n logical --dist worksteal -m slow

test-sonarqube: .venv/.installed-dev
	$(BIN)/pytest -m sonarqube

benchmark: .venv/.installed-dev
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
