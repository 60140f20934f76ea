# Each target does its own set-up, and needs only make and Python 3.11 or later.
#
#   make run           crawl the practice shop (config.yaml)
#   make test          run the quick tests
#   make test-all      run them, and then the slow ones
#   make test-slow     run the slow ones alone; some install packages, and need the package index
#   make test-lowest   run the quick ones with the lowest versions that setup.cfg allows
#   make lint          check style and types
#   make bench         compare with other crawlers; needs nginx
#
# ARGS goes to the target's command, as in `make run ARGS=--fresh`. PYTHON picks the interpreter.

PYTHON ?= python3 python3.14 python3.13 python3.12 python3.11
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# As installing does. Where Python may not write bytecode itself, every start would compile the package again.
COMPILE := $(BIN)/python -m compileall -q pdtbf

# More processes than cores, because most tests wait for servers and crawls.
PYTEST := $(BIN)/python -m pytest -n 4 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-all test-slow test-lowest lint bench mongod gitea docsify

run: $(VENV)/runtime.stamp
	$(BIN)/pdtbf run $(ARGS)
	@echo 'To crawl from the start again: make run ARGS=--fresh'

test: $(VENV)/dev.stamp mongod
	@$(COMPILE)
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: $(VENV)/dev.stamp mongod gitea docsify
	@$(COMPILE)
	$(PYTEST) -m slow $(ARGS)

test-all: test test-slow

# The oldest Python first, since old releases have no wheels for a new one.
test-lowest:
	$(MAKE) test VENV=.tools/lowest PINS=.tools/lowest/pins.txt PYTHON='python3.11 $(PYTHON)'

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict pdtbf

bench: $(VENV)/dev.stamp mongod
	@$(COMPILE)
	$(BIN)/python -m bench $(ARGS)

# pip is the last thing `venv` makes, so an environment that was left half made is made again.
$(BIN)/pip:
	@for python in $(PYTHON); do \
	  if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
	    echo "$$python -m venv $(VENV)"; exec "$$python" -m venv $(VENV); \
	  fi; \
	done; \
	echo 'pdtbf needs Python 3.11 or later, and found none among: $(PYTHON)' >&2; \
	echo 'Install one, or give its path: make $(MAKECMDGOALS) PYTHON=/path/to/python3' >&2; \
	exit 1

$(VENV)/runtime.stamp: setup.cfg | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/dev.stamp: setup.cfg $(PINS) | $(BIN)/pip
	$(INSTALL) $(PINS:%=--constraint %) --editable '.[dev]'
	@touch $@ $(VENV)/runtime.stamp

# Each `name>=floor` as `name==floor`, so a floor must be a version that was released.
$(VENV)/pins.txt: setup.cfg | $(BIN)/pip
	sed -nE 's/^ +([A-Za-z0-9_.-]+)(\[.*\])?>=([0-9a-z.]+).*/\1==\3/p' $< >$@

# Without one of these servers, its tests are skipped. That will do on a laptop, but not in CI.
mongod: PACKAGE := mongodb
gitea: PACKAGE := gitea
mongod gitea:
	@if ! command -v $@ >/dev/null && [ ! -x .tools/$(PACKAGE)/bin/$@ ] && command -v micromamba >/dev/null; then \
	  echo 'Installing $(PACKAGE) in .tools/$(PACKAGE) for the tests'; \
	  micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/$(PACKAGE)" --channel conda-forge $(PACKAGE) \
	    || { echo '$(PACKAGE) could not be installed. To run its tests, put a $@ on PATH.' >&2; [ -z "$$CI" ]; }; \
	fi

# Its own archive has the built files, so nothing else is fetched and no install script runs.
docsify:
	@if [ ! -d .tools/docsify/package ] && command -v npm >/dev/null; then \
	  echo 'Installing docsify in .tools/docsify for the tests'; \
	  mkdir -p .tools/docsify && cd .tools/docsify && tar xzf "$$(npm pack --silent docsify@5.0.0)" \
	    || { rm -rf "$(CURDIR)/.tools/docsify"; echo 'docsify could not be installed with npm.' >&2; [ -z "$$CI" ]; }; \
	fi
