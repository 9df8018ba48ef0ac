PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST ?= .venv-lowest

.PHONY: demo test test-quick test-lowest lint benchmark

demo: $(VENV)/.core
	$(BIN)/boxkernel evaluate sample:wdbc
	$(BIN)/boxkernel evaluate sample:diabetes

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2

test-quick: $(VENV)/.test
	$(BIN)/pytest -q -n 2 -m "not slow"

# A quick selection of the tests, on the oldest version that pyproject.toml allows of each dependency.
test-lowest: $(LOWEST)/.ready
	$(LOWEST)/bin/pytest -q tests/runtime tests/kernels tests/persistence tests/readers tests/table tests/workflow tests/plots \
		tests/estimators/test_forms.py tests/selection/test_pipelines.py tests/cli/test_fit.py

$(LOWEST)/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[onnx]"
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) hypothesis onnxruntime openpyxl pytest
	@touch $@

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.benchmark
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each set of dependencies, so that a target installs only what it needs, once.
$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
