# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test test-slow test-oldest lint benchmark verdicts months statements docs sample lock

demo: .venv/.runtime
	$(BIN)/xaudit run configs/credit.yaml

# The tests run on every core already. Idle threads must sleep, and not spin in their way.
test test-slow test-oldest: export OMP_WAIT_POLICY = PASSIVE
test test-slow test-oldest: export OPENBLAS_THREAD_TIMEOUT = 4

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist loadfile -m "not slow"

test-slow: .venv/.dev .venv/older
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

# With the oldest numpy, pandas, scikit-learn and scipy that pyproject.toml allows.
test-oldest: .venv/older
	$(PYTHON) -m venv .venv/oldest
	$(PIP:$(BIN)/%=.venv/oldest/bin/%) -r requirements/oldest.txt -e .
	.venv/oldest/bin/pytest -q -n 2 $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# make benchmark HOTEL=path/to/hotel_bookings.csv.gz
benchmark: .venv/.dev .venv/.benchmarks .venv/peers/evidently .venv/peers/nannyml .venv/peers/newer
	$(BIN)/python -m benchmarks $(HOTEL) $(PARTS)

# `verdicts` and `months` need DATA=path/to/public/files.
verdicts: .venv/.dev .venv/peers/evidently .venv/peers/deepchecks
	$(BIN)/python -m benchmarks.verdicts --no-explainers --seed 1 --small 4
	$(BIN)/python -m benchmarks.verdicts --no-explainers --peers .venv/peers
	$(BIN)/python -m benchmarks.verdicts.seeds $(DATA)
	$(BIN)/python -m benchmarks.verdicts.remedies

months: .venv/.dev .venv/peers/evidently .venv/peers/nannyml
	$(BIN)/python -m benchmarks.months $(DATA) --seed 1 --peers .venv/peers

statements: .venv/.dev
	$(BIN)/python -m benchmarks.statements --seed 1

docs: .venv/.runtime
	$(BIN)/python tools/config_reference.py > docs/config.md
	$(BIN)/python tools/check_reference.py

sample: .venv/.runtime
	rm -rf build/sample
	$(BIN)/xaudit run configs/credit.yaml --out build/sample/run
	# A sample lies alone, so it loses its links to the other pages of its run.
	sed -E 's|<a href="[a-z]+\.html">[^<]*</a>||g' build/sample/run/boosted.html > reports/sample.html
	$(BIN)/python tools/sample_months.py build/sample/run > build/sample/months.csv
	$(BIN)/xaudit monitor build/sample/run --model boosted --data build/sample/months.csv \
	  --set data.date=applied --out build/sample/months
	sed 's|\.\./run/boosted.html|sample.html|g' build/sample/months/index.html > reports/monitoring.html
	chromium --headless --no-sandbox --disable-background-networking --hide-scrollbars \
	  --window-size=1000,1440 --screenshot=docs/page-one.png reports/sample.html

# Needs uv.
lock:
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(LOCK) --group benchmarks -c requirements/dev.txt -o requirements/benchmarks.txt
	$(LOCK) pyproject.toml --all-extras --group dev --group oldest -o requirements/oldest.txt
	$(LOCK) --group older -o requirements/older.txt
	$(LOCK) --group evidently -o requirements/evidently.txt
	$(LOCK) --group nannyml -o requirements/nannyml.txt
	$(LOCK:3.11=3.12) --group newer -o requirements/newer.txt
	$(LOCK) --group deepchecks -o requirements/deepchecks.txt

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

# A production model's own environment. Its wheels need Python 3.11; without one, its test skips.
.venv/older: requirements/older.txt | $(BIN)/python
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check --only-binary :all: -r $< || rm -r $@

# Each peer needs versions of its own, and the newest ones a newer Python.
NEWER_PYTHON ?= python3.12
.venv/peers/newer: PYTHON = $(NEWER_PYTHON)
.venv/peers/%: requirements/%.txt | $(BIN)/python
	$(PYTHON) -m venv $@
	$(PIP:$(BIN)/%=$@/bin/%) -r $<
