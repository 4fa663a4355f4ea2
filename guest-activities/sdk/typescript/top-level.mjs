/**
 * Runs the bundle's top-level code, which is `load`, and returns the component's export.
 *
 * The build runs that code, and every call starts from a snapshot. If the code reads the clock or draws a random
 * number, every call would see the same, so then it runs in each sandbox instead. Other components pay nothing.
 *
 * The build copies this function's text, so it can use nothing around it.
 */
export async function startFromTopLevel(load) {
  let needsSandbox = false;
  let wasCutShort = false;
  const noting = {
    apply(target, self, values) {
      needsSandbox = true;
      return Reflect.apply(target, self, values);
    },
    construct(target, values, newTarget) {
      needsSandbox ||= values.length === 0;
      return Reflect.construct(target, values, newTarget);
    },
  };
  // These would trap during the build.
  const refusing = {
    apply() {
      needsSandbox = wasCutShort = true;
      throw new Error("this is not available while the component is built");
    },
  };
  const sources = [
    [Math, "random", refusing],
    [crypto, "getRandomValues", refusing],
    [crypto, "randomUUID", refusing],
    [performance, "now", refusing],
    [Date, "now", noting],
    [globalThis, "Date", noting],
  ];
  for (const [owner, name, traps] of sources) owner[name] = new Proxy(owner[name], traps);
  Date.prototype.constructor = Date;

  const built = await load().catch((thrown) => {
    if (!wasCutShort) throw thrown;
  });
  // The proxies stay, since the code may have kept one to compare with. Without traps they only pass calls on.
  delete noting.apply;
  delete noting.construct;
  delete refusing.apply;
  if (!needsSandbox) return built;

  let loading;
  const loaded = () => (loading ??= load());
  return {
    describe: async () => (await loaded()).describe(),
    run: async (name, input) => (await loaded()).run(name, input),
  };
}
