VENV ?= .venv
PYTHON ?= python3
HISTORIES ?= 20
SPARKS ?= 3.5.6 4.0.2
SPARK_TESTS ?= tests/engines/spark tests/commands/test_prepare.py tests/index tests/features/concepts/test_concepts_job.py
LOWEST_TESTS ?= tests/tracking tests/commands/test_promotion.py tests/engines/spark/test_flow.py \
	tests/exporters/marc tests/exporters/test_upload.py tests/features tests/scoring/decisions
BIN = $(VENV)/bin
LOWEST = $(VENV)/lowest
# Each process starts a Spark of its own, so more would cost memory and gain little.
IN_PARALLEL ?= --numprocesses 2 --dist loadfile

.PHONY: help setup java demo docs lint test test-quick test-nights test-cluster test-sparks test-lowest check-gpu release-fixtures

help:
	@echo "make setup   create $(VENV) with everything installed, and Java if it is missing"
	@echo "make demo    run the whole flow on the bundled sample"
	@echo "make docs    build the manual in site/"
	@echo "make lint    check style, types and layers"
	@echo "make test    lint and build the manual, then run the tests"
	@echo "make test-quick    run the tests that need no Spark, Ray or MLflow"
	@echo "make test-nights   run random nights against a model of the index (HISTORIES=$(HISTORIES))"
	@echo "make test-cluster  run the jobs on real Spark, Ray, MLflow and S3 servers, on loopback"
	@echo "make test-sparks   run the Spark tests on pyspark $(SPARKS), and on the installed one"
	@echo "make test-lowest   run some tests on the oldest libraries that hmltc-skinny allows"
	@echo "make check-gpu     train and classify on this machine's GPU, and compare with the CPU"

setup: $(VENV)/.installed

demo: setup
	$(BIN)/hmltc demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy hmltc
	$(BIN)/lint-imports

docs: setup
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

test: lint docs
	$(BIN)/pytest $(IN_PARALLEL)

test-quick: setup
	$(BIN)/pytest $(IN_PARALLEL) -m "not engine and not cluster"

test-nights: setup
	HMLTC_HISTORIES=$(HISTORIES) $(BIN)/pytest -s tests/index/test_random_nights.py

test-cluster: setup
	$(BIN)/pytest -m cluster tests/cluster

test-sparks: setup $(SPARKS:%=$(VENV)/sparks/%)
	for version in $(SPARKS); do \
		PYTHONPATH=$(abspath $(VENV))/sparks/$$version HMLTC_TEST_SPARK_VERSION=$$version \
			$(BIN)/pytest $(SPARK_TESTS) || exit 1; \
	done
	$(BIN)/pytest $(SPARK_TESTS)

# A folder for each, so that the installed pyspark stays as it is.
$(VENV)/sparks/%: | setup
	$(BIN)/python -m pip install --no-deps --upgrade --target $@.partial pyspark==$*
	mv $@.partial $@

test-lowest: setup
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install -r constraints-lowest.txt -e ./skinny $$(grep ^torch== constraints.txt) \
		annif-client hypothesis nltk psutil pytest wordfreq
	$(LOWEST)/bin/pip install --no-deps selenium selenium-axe-python websocket-client
	NUMBA_CACHE_DIR=$(LOWEST)/numba $(LOWEST)/bin/pytest $(LOWEST_TESTS)

check-gpu: setup
	$(BIN)/python scripts/check_gpu.py

release-fixtures: setup
	PYTHONPATH=tests $(BIN)/python -m support.release

# Java is checked on every run, since it can go without any file here changing, and ahead of the long install.
$(VENV)/.installed: pyproject.toml constraints.txt | java
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python scripts/warm_up.py
	@touch $@

java: | $(BIN)/pip
	@sh scripts/ensure-java.sh $(VENV)

# The target is pip because a failed `python -m venv` leaves a python behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "hmltc needs Python 3.11 or newer. Name one, as in: make setup PYTHON=python3.11" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@echo "*" > $(VENV)/.gitignore
