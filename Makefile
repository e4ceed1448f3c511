IS_SUPPORTED := import sys, ensurepip; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c '$(IS_SUPPORTED)' 2>/dev/null && echo $$python && break; done)
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check
EXTRAS ?= shape,cluster,s3,dev
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

export PATH := $(abspath $(BIN)):$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: all install test test-release lint docs results bench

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

docs: $(INSTALLED)
	$(BIN)/python -m mkdocs build --quiet --strict
	@echo "Wrote site/index.html"

results: all
	$(BIN)/python scripts/write_results.py

bench: $(INSTALLED)
	@$(PIP) -c constraints.txt -e ".[bench]"
	$(BIN)/python benchmarks/run.py

# A moved or copied environment still points at its old place, so it is made again.
ifneq ($(shell cat $(INSTALLED) 2>/dev/null),$(CURDIR))
.PHONY: $(INSTALLED)
FRESH := --clear
endif

$(INSTALLED): pyproject.toml constraints.txt
	@$(or $(PYTHON),false) -c '$(IS_SUPPORTED)' 2>/dev/null || { echo \
		"paleoml needs Python 3.11, 3.12 or 3.13, with venv (on Debian and Ubuntu, the package" \
		"python3-venv). Install one, or name it: make PYTHON=/path/to/python3.12" >&2; exit 1; }
	@echo "Installing into $(VENV). The first time, this takes a few minutes."
	@$(PYTHON) -m venv $(FRESH) $(VENV)
	@$(PIP) -c constraints.txt -e ".[$(EXTRAS)]"
	@echo "$(CURDIR)" > $@
