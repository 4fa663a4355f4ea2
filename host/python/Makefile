# `make tools` installs what `make lint` and `make test` need, inside this folder.

PACKAGES := msgspec==0.23.0 httptools==0.9.0 pydantic==2.14.4 pandas==3.1.2 fastapi==0.170.9 uvicorn==0.58.0 \
  pytest==9.2.0
VENV := $(CURDIR)/.tools/venv
# `make -C guest-activities tools` installs them.
LINTERS := $(CURDIR)/../../guest-activities/.tools/venv/bin
EXAMPLE := ../../examples/fastapi
DRIVER := ../../tests/bench/native/driver.py

WINDLASS_BIN ?= ../../target/debug/windlass

.PHONY: tools lint test

tools:
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile $(PACKAGES)

lint:
	$(LINTERS)/ruff check --config pyproject.toml . $(EXAMPLE) $(DRIVER)
	$(LINTERS)/ruff format --config pyproject.toml --check . $(EXAMPLE) $(DRIVER)
	$(LINTERS)/mypy --python-executable $(VENV)/bin/python windlass $(DRIVER)

# The tests start many interpreters, which should not each compile the same modules.
test:
	WINDLASS_BIN=$(abspath $(WINDLASS_BIN)) PYTHONDONTWRITEBYTECODE= $(VENV)/bin/python -m pytest --quiet $(TESTS)
