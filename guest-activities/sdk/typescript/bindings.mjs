/**
 * Mends two faults of the bindings that jco generates, and returns the host's modules to use in place of `modules`.
 *
 * The bindings measure each string in a loop over its characters, which takes longer than all else in a short call.
 * And they never free what they hand to the host, so a call could not send more than its memory.
 *
 * The build copies this function's text, and runs it among the bindings' globals: `contentGlobal`,
 * `$memory`, `$realloc`, `$dealloc` and `_utf8AllocateAndEncode`.
 */
export function mendBindings(modules) {
  const encoder = new contentGlobal.TextEncoder();
  globalThis._utf8AllocateAndEncode = (text, allocate, memory) => {
    if (typeof text !== "string") throw new TypeError(`expected a string, received [${typeof text}]`);
    if (text === "") return { ptr: 1, len: 0 };
    const bytes = encoder.encode(text);
    const len = bytes.length;
    const ptr = allocate(0, 0, 1, len);
    new Uint8Array(memory.buffer, ptr, len).set(bytes);
    bytes.buffer.transfer(0);
    return { ptr, len };
  };

  const allocate = $realloc;
  let lent;
  $realloc = (old, oldBytes, alignment, bytes) => {
    const address = allocate(old, oldBytes, alignment, bytes);
    if (bytes > 0) lent?.push(address);
    return address;
  };
  const freeing = (hostFunction) =>
    function (...values) {
      const outer = lent;
      lent = [];
      try {
        return hostFunction.apply(this, values);
      } finally {
        while (lent.length > 0) $dealloc(lent.pop());
        lent = outer;
      }
    };

  // The engine compiles these functions when they first run, which would be in each sandbox.
  freeing(() => globalThis._utf8AllocateAndEncode("a", $realloc, $memory))();

  const { prototype } = modules["wasi:io/streams@0.2.10"].OutputStream;
  prototype.write = freeing(prototype.write);
  const isClass = (name) => /^[A-Z]/.test(name);
  const mapped = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([name, member]) => [name, change(member, name)]));
  const mended = (member, name) => (typeof member === "function" && !isClass(name) ? freeing(member) : member);
  return mapped(modules, (module) => mapped(module, mended));
}
