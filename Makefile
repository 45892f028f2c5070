PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint gpu lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c requirements.lock -e '.[train,dev]'
	touch $@

demo: install
	$(BIN)/transalpha demo $(ARGS)

test: install
	$(BIN)/pytest -n 2 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

DEVICE ?= cuda

# `make gpu DEVICE=cpu` rehearses it. The benchmark runs even if one engine fails its tests.
gpu: install
	$(if $(filter cuda,$(DEVICE)),$(BIN)/pip install --quiet -c requirements.lock -e '.[cuda]')
	$(BIN)/pytest tests/model/test_engine.py -m '$(if $(filter cuda,$(DEVICE)),gpu,not gpu)'; tests=$$?; \
	$(BIN)/python -m benchmarks gpu --device $(DEVICE) && exit $$tests

lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock
