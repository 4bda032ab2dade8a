PYTHON ?= python3
BIN := .venv/bin
# A command to run everything that starts Ray under, such as a network sandbox.
SANDBOX ?=

.PHONY: install demo test test-slow lint check-wheel

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Only what a user needs: no development tools and no compiler.
.venv/demo: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt torch==2.13.0 --editable .
	touch $@

demo: .venv/demo
	$(SANDBOX) $(BIN)/study run search_spaces/quickstart.yaml

test: MARKERS = not slow
test-slow: MARKERS = slow
test test-slow: install
	$(BIN)/python -m compileall -q study
	$(SANDBOX) $(BIN)/pytest --quiet --numprocesses 2 --dist loadgroup -m '$(MARKERS)'

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: install
	SANDBOX='$(SANDBOX)' bash .ci/check-wheel
