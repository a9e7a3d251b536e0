PYTHON ?= python3
BIN := .venv/bin
# nbis-py has wheels for some systems only, and the default run does without it.
MINUTIAE := $(BIN)/python -m pip install --quiet --only-binary nbis-py -e '.[minutiae]' \
	|| echo "Going on without nbis-py: use patches=grid in place of patches=minutiae."

.PHONY: run test lint

run: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n logical --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	@$(MINUTIAE)
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev,dashboard,leader,optuna,wsq]'
	@$(MINUTIAE)
	touch $@ .venv/installed
