# Every target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
EXTRAS := xgboost,dask,embedding,onnx,web
BENCH := $(BIN)/pytest benchmarks $(if $(DATA),--data $(DATA)) $(ARGS)
RACE := $(BIN)/python benchmarks/slowdowns.py
AGAINST := $(if $(BASE),--base $(BASE)) $(if $(DATA),--data $(DATA))
# The tests run a process on each core, so threads within each would only fight for them.
ONE_CORE := LOKY_MAX_CPU_COUNT=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 OMP_WAIT_POLICY=passive

.PHONY: demo test lint install-test oldest-test bench bench-compare bench-smoke docs clean

demo: .venv/base
	$(BIN)/csframe demo

test: .venv/dev
	$(ONE_CORE) $(BIN)/pytest -n auto --dist worksteal $(ARGS)
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest tests/core tests/plugins/test_grower.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install-test: .venv/dev
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/install-test

oldest-test: .venv/dev
	$(BIN)/uv venv --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --python .venv/oldest --resolution lowest-direct -e ".[$(EXTRAS)]" --group test
	.venv/oldest/bin/pytest -n auto $(ARGS)

bench: .venv/peers
	$(BENCH) --benchmark-autosave
	$(RACE) --save

bench-compare: .venv/dev
	$(RACE) $(AGAINST) $(ARGS)
	$(BIN)/python benchmarks/cost_changes.py $(AGAINST) $(ARGS)

bench-smoke: .venv/peers
	$(BENCH) --benchmark-disable --small

docs: .venv/dev
	$(BIN)/zensical build --strict --clean

clean:
	rm -rf .venv build dist

.venv/base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/dev: .venv/base
	$(BIN)/python -m pip install --quiet -e ".[$(EXTRAS)]" --group dev
	touch $@

.venv/peers: .venv/dev
	$(BIN)/python -m pip install --quiet --group peers
	touch $@

.venv/autogluon: .venv/dev
	$(BIN)/uv venv --clear --python $(BIN)/python $@
	$(BIN)/uv pip install --python $@ "autogluon.tabular[lightgbm,catboost]" xgboost-cpu
