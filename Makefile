PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Where PYTHONDONTWRITEBYTECODE is set, every process would otherwise compile the source anew.
COMPILE := $(BIN)/python -m compileall -q catbench
SAMPLE := sample_data/synthetic
BENCHMARKS := which_encoding against_automl budgets against_plain adaptive commands verdicts scale running serving \
	kinds objectives cutoffs gates intervals cardinality

.PHONY: demo test lint install bench ames-paper reference sample-data constraints

demo: install ## Compare encodings on the synthetic sample.
	$(BIN)/catbench compare $(SAMPLE)_train.csv --config sample_data/catbench.toml

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(COMPILE)
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-dev ## See docs/benchmarks.md for the folders that this needs.
	$(COMPILE)
	set -e; for name in $(BENCHMARKS); do \
		printf '\n## %s, at %s\n' $$name $$(date +%T); $(BIN)/python benchmarks/$$name.py; \
	done
	$(BIN)/python examples/ames_paper.py "$$CATBENCH_SHARED_DATA/ames" out/ames-paper

ames-paper: install ## AMES names the folder that holds Kaggle's House Prices files.
	$(if $(AMES),,$(error Name the folder of the Kaggle files: make ames-paper AMES=path))
	$(BIN)/python examples/ames_paper.py "$(AMES)" out/ames-paper

reference: install
	$(BIN)/python docs/make_reference.py > docs/commands.md

sample-data: install
	$(BIN)/python -m catbench.data.sample sample_data

constraints: ## Pin the newest releases, for every supported Python. Needs uv.
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.14 --upgrade --quiet \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "catbench needs Python 3.14 or later")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.installed
