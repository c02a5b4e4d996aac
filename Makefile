PYTHON ?= python3
BIN := .venv/bin
# Other people's protocol clients and types, and React Native. Without Node.js their tests are skipped.
PACKAGES := tests/serve/clients tests/design/figma nova_ray/design/kits/native
CLIENTS := $(if $(shell command -v npm),$(PACKAGES:=/node_modules))

# Without Node.js there is no studio, and all else works.
STUDIO := $(if $(shell command -v npm),studio)

.PHONY: demo test lint bench compiled studio packages chaos
demo: compiled
	$(BIN)/nova demo

test: compiled $(CLIENTS) $(STUDIO)
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

lint: .venv/ready $(STUDIO)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(STUDIO),npm run --silent --prefix studio check)

chaos: compiled
	$(BIN)/python -m tests.chaos --faults 300
	$(BIN)/python -m tests.chaos --soak 30

packages: $(CLIENTS) $(STUDIO)

bench: compiled $(STUDIO)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[bench]'
	$(BIN)/python -m bench

# Compiled bytecode takes half a second off the start of every Ray actor.
compiled: .venv/ready
	@$(BIN)/python -m compileall -q -x node_modules nova_ray actors sandbox memory cluster

studio: nova_ray/studio/static/index.html

nova_ray/studio/static/index.html: studio/node_modules $(shell find studio/src studio/*.html nova_ray/design/kits/web/src docs/images docs/*.json -type f -not -name schema.d.ts)
	npm run --silent --prefix studio build

studio/node_modules: studio/package-lock.json
	npm ci --silent --include=dev --prefix studio
	touch $@

%/node_modules: %/package.json
	npm install --silent --no-package-lock --no-audit --no-fund --prefix $*
	touch $@

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev,desktop]'
	touch $@
