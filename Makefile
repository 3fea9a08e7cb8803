PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench models stubs lock

demo: .venv/.runtime
	@$(BIN)/tocsin demo

test: lint
	$(BIN)/python -m tests.servers.tools
	$(BIN)/pytest --numprocesses 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	@$(BIN)/python -m benchmarks

# Rebuilds every shipped bundle from the public data in TOCSIN_DATA.
models: .venv/.dev
	rm -rf .tools/models
	$(BIN)/tocsin train --data "$(TOCSIN_DATA)" --out .tools/models
	rm -rf models && mv .tools/models models

# Generates services/tocsin/rpc from proto/.
stubs: .venv/.dev
	$(BIN)/python -m tests.stubs

# Needs uv. Its own lock file names package hosts, so only the exports are committed.
lock:
	uv export --quiet --no-header --no-emit-project --no-dev --output-file requirements.txt
	uv export --quiet --no-header --no-emit-project --all-extras --output-file requirements-dev.txt
	uv pip compile --quiet --no-header --generate-hashes --python-version 3.11 benchmarks/requirements.in \
		--output-file benchmarks/requirements.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Tocsin needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.runtime: requirements.txt pyproject.toml | $(BIN)/python
	$(PIP) --require-hashes --requirement requirements.txt
	$(PIP) --no-deps --editable .
	@touch $@

.venv/.dev: requirements-dev.txt .venv/.runtime
	$(PIP) --require-hashes --requirement requirements-dev.txt
	@touch $@
