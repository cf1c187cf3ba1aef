PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest --numprocesses 3 --dist loadfile
QUICK = not large and not slow
LARGE = $(sort $(shell grep -rlF mark.large --include='test_*.py' tests))
OLD_STORE = IMGKIT_STORE=classic scripts/with-engine --optional $(PYTEST) -m '(store or older_store) and $(QUICK)'

# The tests start imgkit hundreds of times. Without bytecode, each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-large lint bench

demo: $(VENV)/.installed
	scripts/with-engine --any sh -c '$(BIN)/imgkit build rocm-vllm:rehearsal --base "$$IMGKIT_BASE" --network "$$IMGKIT_NETWORK"'

test: $(VENV)/.installed
	scripts/with-engine --optional $(PYTEST) -m '$(QUICK) and not older_store' $(ARGS)
	$(if $(ARGS),,$(OLD_STORE))

test-all: $(VENV)/.installed
	scripts/with-engine $(PYTEST) $(or $(ARGS),-m 'not large')
	$(if $(ARGS),,$(OLD_STORE))
	$(if $(ARGS),,$(MAKE) test-large)

# One file at a time, each on an empty engine, so that the disk holds the images of one file only.
test-large: $(VENV)/.installed
	for file in $(LARGE); do \
	  store=$$(grep -qF mark.older_store $$file && echo classic || echo containerd); \
	  IMGKIT_STORE=$${IMGKIT_STORE:-$$store} scripts/with-engine --fresh $(BIN)/pytest -m large $$file || exit; \
	done

lint: $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	PYTHONPATH=tests scripts/with-engine $(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
