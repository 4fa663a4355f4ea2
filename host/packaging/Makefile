# `make packages`, at the top, runs what is here. These check it, with the tools that `make tools` installs there.

export PATH := $(abspath ../../guest-activities/.tools/venv/bin):$(PATH)
export PYTHONDONTWRITEBYTECODE := 1
# Through `env`, because older versions of make look a command up on the PATH that they were started with.
SHELL := /usr/bin/env sh

.PHONY: lint test

lint:
	ruff check . ../python/_build
	ruff format --check . ../python/_build
	mypy --strict --disable-error-code=import-not-found pack.py windlass_packaging tests ../python/_build

test:
	python3 -m unittest discover -s tests
