PYTHON ?= python3
PYTHON311 ?= python3.11
BIN := .venv/bin
# Or each of the many processes that the tests start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
# Two tests run at once, on a thread each.
TWO_AT_ONCE := -m pytest --numprocesses 2 --dist loadfile
K2 := .venv-k2
KALDI := benchmarks/.kaldi
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

.PHONY: run test test-quick test-k2 lint bench bench-vocabulary bench-study bench-triphone bench-tracking bench-commands bench-accuracy bench-duplicates bench-maps cuda

run: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python $(TWO_AT_ONCE) $(ARGS)

test-quick: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python $(TWO_AT_ONCE) -m 'not slow' $(ARGS)

test-k2: $(K2)/installed
	$(K2)/bin/python -c 'import k2'
	OMP_NUM_THREADS=1 $(K2)/bin/python $(TWO_AT_ONCE) -m 'not slow' tests/test_k2.py tests/test_experiments.py tests/test_learned_runs.py $(ARGS)

cuda: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m pytest -m cuda
	$(BIN)/python benchmarks/gpu.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: SCRIPT := cpu
bench-vocabulary: SCRIPT := vocabulary
bench-study: SCRIPT := study
bench-triphone: SCRIPT := triphone
bench bench-vocabulary bench-study bench-triphone: .venv/installed $(if $(shell command -v gmm-align-compiled),,$(KALDI)/bin/gmm-align-compiled)
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	PATH="$$PATH:$(abspath $(KALDI))/bin" $(BIN)/python benchmarks/$(SCRIPT).py $(ARGS)

bench-tracking bench-commands bench-accuracy bench-duplicates bench-maps: .venv/installed
	$(BIN)/python benchmarks/$(@:bench-%=%).py $(ARGS)

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

# The package index has one k2, for torch 1.13.1. Its wheels are mis-tagged, and these tags pick Python 3.11's.
# That torch has a dataclass that Python 3.11 refuses, which would stop Lightning from building any module.
$(K2)/installed: tests/k2-requirements.txt
	$(PYTHON311) -m venv --clear $(K2)
	$(K2)/bin/python -m pip download --quiet --no-deps --only-binary=:all: --implementation 1 --python-version 1 \
		--abi none --platform any --ignore-requires-python --dest $(K2)/wheel k2==1.23.4
	mv $(K2)/wheel/*.whl $(K2)/wheel/k2-1.23.4-py3-none-any.whl
	$(K2)/bin/python -m pip install --quiet $(K2)/wheel/*.whl --requirement $<
	$(K2)/bin/python -m pip install --quiet --no-deps --ignore-requires-python --editable .
	sed -i 's/^@dataclass$$/@dataclass(unsafe_hash=True)/' \
		$(K2)/lib/python3.11/site-packages/torch/distributed/_shard/sharded_tensor/metadata.py
	touch $@

$(KALDI)/bin/gmm-align-compiled:
	@test -n "$(CONDA)" || { echo "make bench needs Kaldi on PATH, or micromamba, mamba or conda to install it"; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(abspath $(KALDI)) --override-channels --channel conda-forge 'kaldi=*=cpu*'
