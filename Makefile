# Needs only make, git and python3. uv is installed into .tools unless it is on the PATH.
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
PYTEST := NUMBA_OPT=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: install setup demo test test-long references test-oldest lint notebooks notebooks-run docs

install: | $(UV)
	$(UV) sync --locked --inexact --group notebooks

setup: install
	@$(MAKE) --no-print-directory --silent .venv/compiled

.venv/compiled: uv.lock $(shell find bayescorr -path '*/kernels/*.py' -o -path '*/numerics/*.py')
	$(BIN)/python -m compileall -q bayescorr
	$(BIN)/python tests/every_kernel.py
	touch $@

demo: setup
	$(BIN)/bayescorr demo

test: setup
	$(PYTEST)

test-long: setup
	$(PYTEST) --long

references: setup
	$(PYTEST) --references -k "(nuts or parent_of_differences) and not beside"

test-oldest: | $(UV)
	$(UV) venv --clear --python 3.12 .venv-oldest
	$(UV) pip install --python .venv-oldest --resolution lowest-direct -e . -r pyproject.toml --all-extras
	$(UV) pip install --python .venv-oldest hypothesis pytest pytest-xdist --group notebooks
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-oldest/bin/pytest -q -n auto --dist worksteal \
		-W ignore::DeprecationWarning -W ignore::numba.core.errors.NumbaPerformanceWarning

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebooks: | $(UV)
	$(UV) run --locked --group notebooks --group jupyter jupyter lab notebooks

notebooks-run: setup
	$(BIN)/python notebooks/run.py

docs: setup
	$(UV) sync --locked --inexact --group docs
	$(BIN)/sphinx-build -q --fail-on-warning --conf-dir docs . site/html
	@echo "Open site/html/docs/index.html"

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/python -m pip install --quiet uv
