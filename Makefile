# `make demo` shows windlass at work, `make test` runs every test, and `make bench` measures it.

TOOLS := $(CURDIR)/guest-activities/.tools
export PATH := $(PATH):$(TOOLS)/venv/bin:$(TOOLS)/node_modules/.bin
export PYTHONDONTWRITEBYTECODE := 1
# Through `env`, because older versions of make look a command up on the PATH that they were started with.
SHELL := /usr/bin/env sh

.PHONY: demo test test-host test-console test-applications bench packages lint lint-host lint-others build available tools

# The order is killed while it waits to retry its payment, and finishes when it is run again.
demo: build
	@$(MAKE) --no-print-directory -C guest-activities target
	@CARGO_TARGET_DIR=$(CURDIR)/guest-activities/target examples/order/demo.sh $(CURDIR)/target/debug/windlass

build:
	cargo build --locked --workspace

test: test-host test-console test-applications
	$(MAKE) -C guest-activities test
	$(MAKE) -C host/packaging test

# The command finds the ready activities in `share/windlass`, beside its own folder.
available:
	$(MAKE) -C guest-activities available
	@mkdir -p target/share/windlass && cp guest-activities/dist/sql.wasm guest-activities/dist/http.wasm target/share/windlass

test-host: build available
	cargo test --locked --workspace --no-fail-fast

test-console: test-host
	@if [ -d tests/console/node_modules ] && command -v chromium >/dev/null; then npm --prefix tests/console test; \
	else echo "skipped the console's tests: they need chromium and \`make tools\`"; test -z "$$CI"; fi

test-applications: test-host
	@if [ -d host/python/.tools ] && [ -d host/node/node_modules ]; then $(MAKE) -C host/python test && $(MAKE) -C host/node test; \
	else echo "skipped the tests of the Python and Node packages: they need \`make tools\`"; test -z "$$CI"; fi

bench: available
	$(MAKE) -C guest-activities dist/python-bench.wasm dist/typescript-bench.wasm
	$(MAKE) -C host/node build
	cargo build --locked --release --workspace --bin windlass --bin windlass-bench
	tests/bench/run

# Writes the wheel, the npm packages, an archive and an image to dist/. WINDLASS_BIN names a binary that is built already.
packages:
	python3 host/packaging/pack.py all

# What the tests of the other languages and of the console need, all inside the checkout.
tools:
	$(MAKE) -C guest-activities tools
	$(TOOLS)/venv/bin/pip install --quiet schemathesis==4.32.5 standardwebhooks==1.4.2 stripe==17.2.0
	npm --prefix tests/console ci --no-audit --no-fund
	$(MAKE) -C host/python tools
	$(MAKE) -C host/node tools

lint: lint-host lint-others

lint-host:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-others:
	$(MAKE) -C guest-activities lint
	$(MAKE) -C host/python lint
	$(MAKE) -C host/node lint
	$(MAKE) -C host/packaging lint
	npm --prefix tests/console run lint
	cargo fmt --manifest-path tests/bench/peers/restate/Cargo.toml --check
	cd tests/bench/peers && export PATH="$(TOOLS)/venv/bin:$(TOOLS)/node_modules/.bin:$$PATH" && \
	  ruff check . && ruff format --check . && mypy --strict . && eslint .
