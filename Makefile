# Needs only make, git and python3. uv is installed into .tools unless it is on the PATH.
UV ?= $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: setup demo test test-oldest lint notebooks notebooks-run docs

setup: | $(UV)
	$(UV) sync --locked --inexact --group notebooks

demo: setup
	$(BIN)/bayescorr demo

# The two samplers compile side by side first, or each of the tests' processes would compile both.
FIT = $(BIN)/python -W ignore -c "import bayescorr as bc; bc.fit_selection(bc.simulate('ar1', 60, 6, 0)[0], \
	zeros='$(1)', marginals='copula', draws=20, cores=1, progressbar=False)"

test: setup
	$(call FIT,W) & $(call FIT,L); wait
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-oldest: | $(UV)
	$(UV) venv --clear --python 3.12 .venv-oldest
	$(UV) pip install --python .venv-oldest --resolution lowest-direct -e . -r pyproject.toml --all-extras
	$(UV) pip install --python .venv-oldest hypothesis pytest pytest-xdist --group notebooks
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-oldest/bin/pytest -q -n auto --dist worksteal \
		-W ignore::DeprecationWarning -W ignore::numba.core.errors.NumbaPerformanceWarning

lint: setup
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
