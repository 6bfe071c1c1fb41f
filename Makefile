PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint messages bench

demo: .venv/installed
	mkdir -p build
	$(BIN)/gradfit fit examples/houses.csv --save build/model.json --report build/report.html
	$(BIN)/gradfit predict build/model.json examples/new.csv
	@echo "Open build/report.html in a browser."

test: .venv/installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

messages: .venv/installed-test
	$(BIN)/python scripts/update_messages.py

# OpenBLAS picks its own kernels here, whatever the environment pins them to.
bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(CASES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
