# Each target does its own set-up, inside .venv.
PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of Pythons, and each would compile cltrace anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint setup
demo: setup
	$(BIN)/cltrace demo

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-all: setup
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Only the app needs Qt's system libraries, so without the right to install them this goes on.
setup: .venv/installed
	@missing=$$($(BIN)/python -m cltrace_gui.system_libraries); [ -z "$$missing" ] || { \
	  [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq $$missing || \
	  echo "The app needs system libraries. On Debian or Ubuntu: sudo apt install $$missing" >&2; }

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[cpu,dev]'
	touch $@
