# Each target sets up the virtual environment that it needs. Examples:
#   make test PYTHON=python3.13 VENV=.venv-3.13
#   make test ARGS='-k robots'
#   make test ALL=1
#   make bench ARGS='manuals --only softstep,lean --rounds 5'

PYTHON ?= python3
VENV ?= .venv
PEERS_VENV ?= .venv-bench
REPLAY_VENV ?= .venv-replay
SITES_VENV ?= .venv-sites
APPS ?= .apps
# Tests mostly wait on polite gaps, so more workers than cores pay off. The slow ones need more CPU.
WORKERS ?= $(if $(ALL),5,7)
ARGS ?=

BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
RECIPE := pyproject.toml constraints.txt

.PHONY: help demo test lint bench
# Two installs into one environment must not overlap, and a benchmark wants the machine to itself.
.NOTPARALLEL:

help:
	@echo "make demo    crawl a local demo site"
	@echo "make test    run the tests; with ALL=1 also the slow ones"
	@echo "make lint    check style, types and import rules"
	@echo "make bench   measure softstep beside its peers (needs some Debian packages, and names them)"

demo: $(VENV)/.installed
	$(BIN)/softstep demo $(ARGS)

# With CI=true, a skipped test is a failure (tests/no_skips.py).
test: $(VENV)/.installed-test $(REPLAY_VENV)/.installed $(if $(ALL),$(SITES_VENV)/.installed $(APPS)/.built)
	$(BIN)/python -m compileall -q src  # tests start the command hundreds of times
	REPLAY_VENV=$(abspath $(REPLAY_VENV)) SITES_VENV=$(abspath $(SITES_VENV)) APPS=$(abspath $(APPS)) \
		$(BIN)/python -m pytest -p no_skips -n $(WORKERS) --dist worksteal $(if $(ALL),,-m 'not slow') $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip byte-compiles the peers but not an editable install, and start-up is part of what is timed.
bench: $(VENV)/.installed-bench $(PEERS_VENV)/.installed $(SITES_VENV)/.installed $(APPS)/.built
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m bench --peers $(PEERS_VENV)/bin/python $(ARGS)

# pip is the last thing that venv makes, so an attempt that failed halfway is made again.
$(VENV)/bin/pip $(PEERS_VENV)/bin/pip $(REPLAY_VENV)/bin/pip $(SITES_VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "softstep needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(@:/bin/pip=)

$(VENV)/.installed: $(RECIPE) | $(VENV)/bin/pip
	$(BIN)/python $(INSTALL) -c constraints.txt -e .
	@touch $@

$(VENV)/.installed-%: $(RECIPE) | $(VENV)/bin/pip
	$(BIN)/python $(INSTALL) -c constraints.txt -e '.[$*]'
	@touch $@ $(VENV)/.installed

$(PEERS_VENV)/.installed: bench/requirements.txt | $(PEERS_VENV)/bin/pip
	$(PEERS_VENV)/bin/python $(INSTALL) -r $<
	@touch $@

$(SITES_VENV)/.installed: tests/requirements-sites.txt | $(SITES_VENV)/bin/pip
	$(SITES_VENV)/bin/python $(INSTALL) -r $<
	@touch $@

$(APPS)/.built: $(shell find tests/applications/scripted -type f -not -name '*.pyc')
	PYTHON=$(PYTHON) bash tests/applications/scripted/build.sh $(APPS)
	@touch $@

# pywb lags behind new Pythons, which must not keep the other tests from running.
$(REPLAY_VENV)/.installed: tests/requirements-replay.txt | $(REPLAY_VENV)/bin/pip
	$(REPLAY_VENV)/bin/python $(INSTALL) -r $< && touch $@ \
		|| echo "pywb could not be installed in $(REPLAY_VENV); going on without the replay tests" >&2
