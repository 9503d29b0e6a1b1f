PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo ui test test-all lint format docs bench soak lock

demo: $(READY)
	@$(BIN)/cdss demo

ui: $(READY)
	@test -f cdss_demo/cdss.duckdb || $(BIN)/cdss demo
	$(BIN)/cdss ui cdss_demo/data --home cdss_demo

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-all:
	$(MAKE) lint test ARGS=--slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(READY)
	$(BIN)/python -m cdss_pipeline_tests.generated

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(READY)
	$(BIN)/python -m cdss_pipeline_tests.soak

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@echo "Building .venv; the first time takes a minute or two."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --requirement requirements.lock
	@$(BIN)/pip install --quiet --no-deps --editable .
	@$(BIN)/python -m compileall -q cdss_pipeline
	@touch $@
