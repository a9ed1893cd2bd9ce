PYTHON ?= python3
CORES ?= 8
# TORCH=cpu installs torch without CUDA. A name such as cu128 chooses a CUDA version.
TORCH ?=
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python $(if $(TORCH),--torch-backend $(TORCH))

.PHONY: all first install dev detectron2 test test-long test-gpu lint bench

all: install  ## a first result, and then every report
	-@$(MAKE) --no-print-directory first
	@echo "Now the paper's models are trained on generated scenes: about 15 minutes on two cores."
	$(BIN)/snakemake --cores $(CORES)

first: install  ## how far a wrong history misleads a small pretrained model; it downloads 0.5 GB
	test -d shapes || $(BIN)/vda example shapes
	$(BIN)/vda test shapes/test.csv --histories --limit 8

install: .venv/.installed
dev: .venv/.dev  ## also the tools of the tests

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vda needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(INSTALL) --editable '.[vlm]'
	touch $@

.venv/.dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@

dvc.yaml: $(wildcard src/vda/pipeline/*.py) | install  ## from the table of stages
	$(BIN)/python -m vda.pipeline.dvc_file > $@.new && mv $@.new $@

detectron2: .conda/detectron2/.created  ## its own environment; needs micromamba

.conda/detectron2/.created: workflow/envs/detectron2.yaml
	micromamba create --yes --quiet --prefix ./$(@D) --file $<
	touch $@

test: dev
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

test-long: dev  ## learning thresholds, real data, installing, crashes and SLURM
	$(BIN)/pytest -m long --numprocesses 2 --dist loadfile

# It installs nothing, since a machine with a GPU may have its own torch and no network.
test-gpu:  ## extraction, every model and resume, on a GPU if there is one
	HF_HUB_OFFLINE=1 PYTHONPATH=src:benchmarks $(if $(wildcard .venv/.installed),$(BIN)/python,$(PYTHON)) -u tests/gpu/main.py

bench: install  ## speed beside a plain reference; DATA names the real samples
	$(BIN)/python benchmarks/speed.py $(DATA)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
