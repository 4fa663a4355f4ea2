# The npm package windlass-workflows. `make tools` installs what `lint` and `test` need into node_modules.

WINDLASS_BIN ?= ../../target/debug/windlass
ROOT := ../..
# `make -C guest-activities tools` installs it.
ESLINT := guest-activities/.tools/node_modules/.bin/eslint
CHECKED := host/node examples/node tests/bench/native/driver.mjs
FORMATTED := src tests eslint.config.mjs "$(ROOT)/examples/node/*.mjs" $(ROOT)/tests/bench/native/driver.mjs

.PHONY: build tools lint format test

build: dist/index.js

# The compiler also checks the types, and writes nothing if they are wrong.
dist/index.js: $(shell find src -name '*.ts') tsconfig.json
	npm run --silent build

tools:
	npm ci --no-audit --no-fund

lint: build
	npx tsc --project tests/types
	cd $(ROOT) && $(ESLINT) --config host/node/eslint.config.mjs $(CHECKED)
	npx prettier --print-width 120 --check $(FORMATTED)

format:
	npx prettier --print-width 120 --write --log-level warn $(FORMATTED)

test: build
	WINDLASS_BIN="$(abspath $(WINDLASS_BIN))" node --test --test-concurrency=4 --test-reporter=spec tests/*.test.mjs
