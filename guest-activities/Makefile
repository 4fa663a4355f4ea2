# Builds the components into dist/. `make tools` installs what the languages other than Rust need.

PYTHON_TOOLS := componentize-py==0.25.1 ziglang==0.17.1 ruff==0.17.8 mypy==2.5.0
NODE_TOOLS := @bytecodealliance/jco@1.42.0 typescript@6.0.3 eslint@10.17.0 typescript-eslint@8.79.0
# What the TypeScript probe imports.
NODE_PACKAGES := @modelcontextprotocol/sdk@1.32.3 openai@6.49.0

export PATH := $(CURDIR)/.tools/venv/bin:$(CURDIR)/.tools/node_modules/.bin:$(PATH)
export PYTHONDONTWRITEBYTECODE := 1
# Through `env`, because older versions of make look a command up on the PATH that they were started with.
SHELL := /usr/bin/env sh

TARGET := wasm32-wasip2
RUST := rust rust-probe sql http bench bench-code bench-typed probe pure typed stranger platform contacts shout enrich
SHOP := --manifest-path ../examples/order/activities/Cargo.toml
CODE_RUST := --manifest-path ../examples/code-rust/activities/shop/Cargo.toml
C_WARNINGS := -Wall -Wextra -Werror
C_SDK := $(wildcard sdk/c/*.c)

sources = $(shell find -L $(1) -type f -not -name '*.pyc')
# $(call with,TOOLS,TARGET) makes the target if all its tools are there, and otherwise says so.
with = missing=$$(for tool in $(1); do command -v $$tool >/dev/null || printf ' %s' $$tool; done); \
  if [ -z "$$missing" ]; then $(MAKE) --no-print-directory $(2); \
  else echo "skipped $(2): missing$$missing (run \`make -C guest-activities tools\`)"; fi

.PHONY: rust python typescript c go available target tools lint lint-go
.PHONY: test test-rust test-python test-typescript test-c
.DELETE_ON_ERROR:

# Cargo knows what is up to date. An unchanged component is not copied again.
rust: target
	cargo build --locked --release --target $(TARGET) --target-dir target
	@mkdir -p dist
	cargo build --locked --release --target $(TARGET) --target-dir target $(SHOP)
	@cmp -s target/$(TARGET)/release/shop.wasm dist/shop.wasm || cp target/$(TARGET)/release/shop.wasm dist/shop.wasm
	cargo build --locked --release --target $(TARGET) --target-dir target $(CODE_RUST)
	@built=target/$(TARGET)/release/code_rust.wasm; cmp -s $$built dist/code-rust.wasm || cp $$built dist/code-rust.wasm
	@for name in $(RUST); do \
	  built=target/$(TARGET)/release/activity_$$(echo $$name | tr - _).wasm; \
	  cmp -s $$built dist/$$name.wasm || cp $$built dist/$$name.wasm || exit 1; \
	done

python typescript c: %: dist/%.wasm dist/%-probe.wasm

available: rust
	@+$(call with,componentize-py jco,python)
	@+$(call with,jco,typescript)
	@+$(call with,python-zig jco,c)
	@+$(call with,go,go)

PYTHON_SHOP := ../examples/code-python/activities/shop
PYTHON_AGENT := ../examples/agent/activities/agent
EXTENSION := target/python-extension/windlass_native.abi3.so
dist/python.wasm: APP := python
dist/python.wasm: $(call sources,python)
dist/python-probe.wasm: APP := tests/python/probe
dist/python-probe.wasm: $(call sources,tests/python/probe)
dist/code-python.wasm: APP := $(PYTHON_SHOP)
dist/code-python.wasm: $(wildcard $(PYTHON_SHOP)/*.py)
dist/agent.wasm: APP := $(PYTHON_AGENT)
dist/agent.wasm: $(wildcard $(PYTHON_AGENT)/*.py)
python: dist/code-python.wasm dist/agent.wasm
# Only the benchmarks ask for this one.
dist/python-bench.wasm: APP := tests/python/bench
dist/python-bench.wasm: $(call sources,tests/python/bench)
dist/python.wasm dist/python-probe.wasm dist/code-python.wasm dist/agent.wasm dist/python-bench.wasm: \
  $(call sources,sdk/python) $(EXTENSION)
	@mkdir -p dist
	componentize-py -d sdk/python/wit componentize -p $(APP) -p sdk/python -p $(dir $(EXTENSION)) \
	  windlass_component -o $@
	@find $(APP) sdk/python -name __pycache__ -prune -exec rm -rf {} +

$(EXTENSION): sdk/python/native.wat
	@mkdir -p $(@D)
	jco parse $< -o $@

CODE_TYPESCRIPT := ../examples/code-typescript/activities/shop
dist/typescript.wasm: APP := typescript
dist/typescript.wasm: $(call sources,typescript)
dist/typescript-probe.wasm: APP := tests/typescript/probe
dist/typescript-probe.wasm: $(call sources,tests/typescript/probe)
dist/code-typescript.wasm: APP := $(CODE_TYPESCRIPT)
dist/code-typescript.wasm: $(wildcard $(CODE_TYPESCRIPT)/*.ts)
typescript: dist/code-typescript.wasm
# Only the benchmarks ask for this one.
dist/typescript-bench.wasm: APP := tests/typescript/bench
dist/typescript-bench.wasm: $(call sources,tests/typescript/bench tests/typescript/probe)
dist/typescript.wasm dist/typescript-probe.wasm dist/code-typescript.wasm dist/typescript-bench.wasm: \
  $(call sources,sdk/typescript)
	@mkdir -p dist
	jco componentize $(APP)/app.ts -w sdk/typescript/wit --disable fetch-event \
	  --bundle-config sdk/typescript/bundle.config.mjs -o $@

dist/c.wasm: c/app.c
dist/c-probe.wasm: tests/c/probe.c
dist/c.wasm dist/c-probe.wasm: $(call sources,sdk/c)
	@mkdir -p dist target/c
	python-zig cc -target wasm32-wasi -mexec-model=reactor -O2 -s $(C_WARNINGS) -I sdk/c \
	  $(filter %.c,$^) -o target/c/core-$(@F)
	jco embed target/c/core-$(@F) --wit sdk/c/wit -o target/c/typed-$(@F)
	jco new target/c/typed-$(@F) --wasi-reactor -o $@

go: dist/go.wasm
dist/go.wasm: $(call sources,go)
	cd go && GOOS=wasip1 GOARCH=wasm go build -buildvcs=false -trimpath -ldflags=-s -o ../$@

target:
	@test -d "$$(rustc --print target-libdir --target $(TARGET))" || rustup target add $(TARGET)

tools:
	test -x .tools/venv/bin/pip || python3 -m venv .tools/venv
	.tools/venv/bin/pip install --quiet $(PYTHON_TOOLS)
	npm install --prefix .tools --no-audit --no-fund --save-exact $(NODE_TOOLS) $(NODE_PACKAGES)

lint: target
	cargo fmt --all --check
	cargo fmt $(SHOP) --check
	cargo fmt $(CODE_RUST) --check
	rustfmt --edition 2024 --check templates/rust/src/lib.rs templates/code/rust/src/lib.rs
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --target $(TARGET) -- -D warnings
	cargo clippy --locked $(SHOP) --target $(TARGET) --target-dir target -- -D warnings
	cargo clippy --locked $(CODE_RUST) --all-targets --target-dir target -- -D warnings
	ruff check .
	ruff format --check .
	rm -rf target/python-bindings
	componentize-py --quiet -d sdk/python/wit bindings target/python-bindings
	mypy sdk/python python
	mypy templates/python
	mypy templates/code/python
	ruff check --config ruff.toml ../examples/code-python ../examples/agent
	ruff format --config ruff.toml --check ../examples/code-python ../examples/agent
	mypy $(PYTHON_SHOP)/*.py
	mypy $(PYTHON_AGENT)/*.py ../examples/agent/mock_model.py
	@mkdir -p target/template && ln -sfn ../../sdk/typescript target/template/sdk
	eslint .
	cd .. && eslint --config guest-activities/eslint.config.mjs examples/code-typescript/activities/shop/*.ts
	tsc
	@+$(call with,go gofmt,lint-go)

lint-go:
	test -z "$$(gofmt -d go | tee /dev/stderr)"
	cd go && GOOS=wasip1 GOARCH=wasm go vet

test: test-rust
	@+$(call with,python3,test-python)
	@+$(call with,node rolldown jco,test-typescript)
	@+$(call with,cc,test-c)

test-rust:
	cargo test --locked
	cargo test --locked $(CODE_RUST) --target-dir target

test-python:
	PYTHONPATH=sdk/python python3 -m unittest discover -s tests/python
	PYTHONPATH=sdk/python python3 -m unittest discover -s $(PYTHON_SHOP)

# Node before 21 has JSON source text access only behind a flag.
test-typescript:
	rolldown --config tests/typescript/rolldown.config.mjs
	node $$(node -p 'JSON.rawJSON ? "" : "--harmony-json-parse-with-source"') target/typescript/sdk.test.mjs
	node sdk/typescript/test.mjs $(addprefix tests/typescript/,kit.test.mjs console.test.mjs)
	node sdk/typescript/test.mjs $(wildcard tests/typescript/workflow/*.test.mjs)
	node tests/typescript/bundle.test.mjs
	cd $(CODE_TYPESCRIPT) && node sdk/test.mjs app.test.mjs

test-c:
	@mkdir -p target/c
	cc $(C_WARNINGS) -I sdk/c tests/c/sdk_test.c $(C_SDK) $(if $(filter Darwin,$(shell uname)),-liconv) -o target/c/sdk_test
	target/c/sdk_test
