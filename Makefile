PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,lint
BIN := $(VENV)/bin

.PHONY: demo test test-all lint

demo: $(VENV)/installed
	$(BIN)/python examples/clinics.py write runs
	$(BIN)/jaxda adapt runs/old.csv runs/new.csv --label diagnosis --workdir runs/new
	$(BIN)/python examples/clinics.py label runs/new/to_label.csv
	$(BIN)/jaxda refine runs/new runs/new/to_label.csv
	$(BIN)/jaxda check runs/new-refined runs/next_month.csv

test: $(VENV)/installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(TESTS)

test-all: $(VENV)/installed
	$(BIN)/pytest -n 2 --dist loadfile $(TESTS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml jaxda/__init__.py  # which has the version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]" $(ALSO)
	touch $@
