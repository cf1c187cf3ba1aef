PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest --numprocesses 3 --dist loadfile
ENGINE = scripts/with-tools scripts/with-engine
QUICK = not large and not slow
LARGE = $(sort $(shell grep -rlF mark.large --include='test_*.py' tests))
C_SOURCES = $(wildcard src/imgkit/*/*.[ch] src/imgkit/simulator/*/*.[ch] src/imgkit/simulator/*/*.txt)

# The tests start imgkit hundreds of times. Without bytecode, each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-all test-large lint bench

demo: $(VENV)/.installed
	scripts/with-engine --any sh -c '$(BIN)/imgkit build rocm-vllm:rehearsal --base "$$IMGKIT_BASE" --network "$$IMGKIT_NETWORK"'

test: $(VENV)/.installed
	$(ENGINE) --optional $(PYTEST) -m '$(QUICK) and not older_store' $(ARGS)
	$(if $(ARGS),,IMGKIT_STORE=classic $(ENGINE) --optional $(PYTEST) -m '(store or older_store) and $(QUICK)')

test-quick: $(VENV)/.installed
	$(PYTEST) -m 'offline and $(QUICK)' $(ARGS)

test-all: $(VENV)/.installed
	$(ENGINE) $(PYTEST) $(or $(ARGS),-m 'not large and not older_store')
	$(if $(ARGS),,IMGKIT_STORE=classic $(ENGINE) $(PYTEST) -m '(store or older_store) and not large')
	$(if $(ARGS),,$(MAKE) test-large)

# One file at a time, each on an empty engine, so that the disk holds the images of one file only.
test-large: $(VENV)/.installed
	for file in $(LARGE); do \
	  store=$$(grep -qF mark.older_store $$file && echo classic || echo containerd); \
	  IMGKIT_STORE=$${IMGKIT_STORE:-$$store} $(ENGINE) --fresh $(BIN)/pytest -m large $$file || exit; \
	done

lint: $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	PYTHONPATH=tests $(ENGINE) $(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.installed: pyproject.toml hatch_build.py $(C_SOURCES)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
