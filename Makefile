# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test lint benchmark docs sample lock

demo: .venv/.runtime
	$(BIN)/xaudit run configs/credit.yaml

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# make benchmark HOTEL=path/to/hotel_bookings.csv.gz
benchmark: .venv/.benchmarks
	$(BIN)/python -m benchmarks $(HOTEL) $(PARTS)

docs: .venv/.runtime
	$(BIN)/python tools/config_reference.py > docs/config.md

sample: .venv/.runtime
	rm -rf build/sample
	$(BIN)/xaudit run configs/credit.yaml --out build/sample/run
	cp build/sample/run/boosted.html reports/sample.html
	chromium --headless --no-sandbox --disable-background-networking --hide-scrollbars \
	  --window-size=1000,1110 --screenshot=docs/page-one.png reports/sample.html

# Needs uv.
lock:
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(LOCK) --group benchmarks -c requirements/dev.txt -o requirements/benchmarks.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: requirements/runtime.txt pyproject.toml | $(BIN)/python
	$(PIP) -r requirements/runtime.txt
	$(PIP) -e .
	touch $@

.venv/.dev: requirements/dev.txt .venv/.runtime
	$(PIP) -r requirements/dev.txt
	touch $@

.venv/.benchmarks: requirements/benchmarks.txt .venv/.runtime
	$(PIP) -r requirements/benchmarks.txt
	touch $@
