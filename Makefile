PYTHON ?= python3
BIN := .venv/bin
# Other people's clients for the protocols. Without Node.js their tests are skipped.
CLIENTS := $(if $(shell command -v npm),tests/serve/clients/node_modules)

.PHONY: demo test lint bench compiled
demo: compiled
	$(BIN)/nova demo

test: compiled $(CLIENTS)
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: compiled
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[bench]'
	$(BIN)/python -m bench

# Compiled bytecode takes half a second off the start of every Ray actor.
compiled: .venv/ready
	@$(BIN)/python -m compileall -q nova_ray actors sandbox memory cluster

tests/serve/clients/node_modules: tests/serve/clients/package.json
	npm install --silent --no-package-lock --no-audit --no-fund --prefix tests/serve/clients
	touch $@

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@
