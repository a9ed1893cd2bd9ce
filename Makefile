PYTHON ?= python3
CORES ?= 8
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: all install detectron2 test test-long test-gpu lint bench

all: install  ## build every report
	$(BIN)/snakemake --cores $(CORES)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vda needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

dvc.yaml: $(wildcard src/vda/pipeline/*.py) | install  ## from the table of stages
	$(BIN)/python -m vda.pipeline.dvc_file > $@.new && mv $@.new $@

detectron2: .conda/detectron2/.created  ## its own environment; needs micromamba

.conda/detectron2/.created: workflow/envs/detectron2.yaml
	micromamba create --yes --quiet --prefix ./$(@D) --file $<
	touch $@

test: install
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

test-long: install  ## learning thresholds, real data, installing, crashes and SLURM
	$(BIN)/pytest -m long --numprocesses 2 --dist loadfile

# It installs nothing, since a machine with a GPU may have its own torch and no network.
test-gpu:  ## extraction, every model and resume, on a GPU if there is one
	HF_HUB_OFFLINE=1 PYTHONPATH=src:benchmarks $(if $(wildcard $(INSTALLED)),$(BIN)/python,$(PYTHON)) -u tests/gpu/main.py

bench: install  ## speed beside a plain reference; DATA names the real samples
	$(BIN)/python benchmarks/speed.py $(DATA)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
