PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,lint
SEED ?= 0
BIN := $(VENV)/bin

.PHONY: demo test test-all lint

demo: $(VENV)/installed
	$(BIN)/jaxda sweep --config configs/demo.toml --workdir runs/demo-$(SEED) --set seed=$(SEED) \
		--set 'sweep.method.name=["source_only", "wdgrl"]'

test: $(VENV)/installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(TESTS)

test-all: $(VENV)/installed
	$(BIN)/pytest -n 2 --dist loadfile $(TESTS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]" $(ALSO)
	touch $@
