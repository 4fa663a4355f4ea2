TARGET := wasm32-wasip2
RUST := rust sql http bench probe typed stranger

.PHONY: rust target

# Cargo knows what is up to date. An unchanged component is not copied again.
rust: target
	cargo build --locked --release --target $(TARGET) --target-dir target
	@mkdir -p dist
	@for name in $(RUST); do \
	  cmp -s target/$(TARGET)/release/activity_$$name.wasm dist/$$name.wasm || \
	  cp target/$(TARGET)/release/activity_$$name.wasm dist/$$name.wasm || exit 1; \
	done

target:
	@test -d "$$(rustc --print target-libdir --target $(TARGET))" || rustup target add $(TARGET)
