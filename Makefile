PYTHON ?= $(shell python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo python3 || echo python3.11)
EXTRAS ?= shape,cluster,s3,dev
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

export PATH := $(abspath $(BIN)):$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: all install test test-release lint bench

all: $(INSTALLED)
	@$(BIN)/python -m paleoml run

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not release"

test-release: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 -m release

lint: $(INSTALLED)
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py

# A moved or copied environment still points at its old place, so it is made again.
ifneq ($(shell cat $(INSTALLED) 2>/dev/null),$(CURDIR))
.PHONY: $(INSTALLED)
FRESH := --clear
endif

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into $(VENV). The first time, this takes a few minutes."
	@$(PYTHON) -m venv $(FRESH) $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[$(EXTRAS)]"
	@echo "$(CURDIR)" > $@
