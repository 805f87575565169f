PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run demo test lint drill bench bench-redaction bench-masking bench-store check-training check-loop train

run: $(VENV)/.installed
	$(BIN)/loop-gateway serve $(ARGS)

demo: $(VENV)/.installed
	$(BIN)/loop-gateway demo $(ARGS)

# Four processes even on two cores, since the tests spend half their time waiting for servers.
test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 4 --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

drill: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.drill $(ARGS)

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.forwarding $(ARGS)

bench-redaction: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.redactor $(ARGS)

bench-masking: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.masking $(ARGS)

bench-store: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.store $(ARGS)

check-training: $(VENV)/.installed
	$(BIN)/python -m benchmarks.training $(ARGS)

check-loop: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.loop $(ARGS)

# In an environment of its own, since nothing else needs torch.
train:
	$(PYTHON) -m venv .train/venv
	.train/venv/bin/pip install --quiet --editable '.[large-model]' --requirement training/requirements.txt
	.train/venv/bin/python -m training $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
