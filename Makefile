PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench
demo: .venv/ready
	$(BIN)/nova demo

test: .venv/ready
	$(BIN)/pytest

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[bench]'
	$(BIN)/python -m bench

# Compiled bytecode takes half a second off the start of every Ray actor.
.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@
