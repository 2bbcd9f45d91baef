PYTHON ?= python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export TIPLINE_DATA ?= $(CURDIR)/data
PORT ?= 8000
FRONTEND := $(shell find frontend -name node_modules -prune -o -type f -print)

.PHONY: run test lint setup chromium lock api-types

run: setup
	$(BIN)/tipline serve --demo --port $(PORT)

test: setup chromium
	cd frontend && npm test
	$(BIN)/pytest -n 2 --dist worksteal -m "not services"

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
	cd frontend && npm run api-types -- --check && npm run typecheck && npm run lint

# Run this after changing a model in a schemas.py.
api-types: .venv/installed
	cd frontend && npm run api-types

setup: webapp/static/manifest.json

.venv/installed: pyproject.toml requirements.lock frontend/package-lock.json
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { echo "Tipline needs Python 3.14: set PYTHON=…"; false; }
	$(BIN)/python -c 'import pip, sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --constraint requirements.lock --editable '.[dev]'
	touch $@

webapp/static/manifest.json: .venv/installed $(FRONTEND)
	cd frontend && npm run build

chromium: .venv/installed
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null \
	  || $(BIN)/playwright install --with-deps --only-shell chromium \
	  || $$(test $$(id -u) = 0 || echo sudo) sh -c 'apt-get update && apt-get install -y --no-install-recommends chromium'

# Needs uv. Add UPGRADE=--upgrade to move to newer versions.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version $(shell cat .python-version) $(UPGRADE) \
	  --no-annotate --no-header --quiet --output-file requirements.lock
	sed -i.old -E '/^(nvidia|cuda|triton)/d' requirements.lock && rm requirements.lock.old
