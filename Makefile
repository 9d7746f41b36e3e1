PYTHON ?= python3
BIN := .venv/bin
KALDI := benchmarks/.kaldi
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

.PHONY: run test lint bench

run: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: .venv/installed
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed $(if $(shell command -v gmm-align-compiled),,$(KALDI)/bin/gmm-align-compiled)
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	PATH="$$PATH:$(abspath $(KALDI))/bin" $(BIN)/python benchmarks/cpu.py $(ARGS)

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

$(KALDI)/bin/gmm-align-compiled:
	@test -n "$(CONDA)" || { echo "make bench needs Kaldi on PATH, or micromamba, mamba or conda to install it"; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(abspath $(KALDI)) --override-channels --channel conda-forge 'kaldi=*=cpu*'
