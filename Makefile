PYTHON ?= python3
BIN := .venv/bin
CXX_FILES = $(shell find src -name '*.h' -o -name '*.cpp')

.PHONY: demo test lint format bench check-install

demo: .venv/.core
	$(BIN)/python examples/matmul.py

test: .venv/.dev
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: .venv/.dev
	$(BIN)/python -m ascendtile.language.stubs
	$(BIN)/python -m ascendtile.language.reference docs/tilelang
	$(BIN)/python -m ascendtile.hardware.reference docs/ascendc/chips.md
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py

check-install: .venv/.dev
	$(BIN)/python tools/check_install.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo needs no torch, so it does not wait for that download.
.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.core
