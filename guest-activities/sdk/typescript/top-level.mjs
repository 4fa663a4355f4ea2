/**
 * Runs the bundle's top-level code, which is `load`, and returns what it exports. Returns nothing if that must wait.
 *
 * The build runs that code, and every call starts from a snapshot. If the code reads the clock or draws a random
 * number, every call would see the same, so then it runs in each sandbox instead. Other components pay nothing.
 *
 * The build copies the text of this file's functions, so they can use nothing around them.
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

  // For console.ts.
  globalThis.windlass$isBuilding = true;
  const built = await load().catch((thrown) => {
    if (!wasCutShort) throw thrown;
  });
  delete globalThis.windlass$isBuilding;
  // The proxies stay, since the code may have kept one to compare with. Without traps they only pass calls on.
  delete noting.apply;
  delete noting.construct;
  delete refusing.apply;
  if (needsSandbox) return undefined;

  await built.activity?.warmUp();
  await built.workflow?.warmUp();
  return built;
}

/**
 * Makes the component's exports, from source that the host hands over, or else from the code that it was built with.
 * `modules` are the host's interfaces by name.
 */
export function exportsOf(built, load, modules) {
  let app;
  const choose = () => {
    const source = modules["windlass:activity/config@0.1.0"].get("windlass:source");
    // Called in this way, `eval` sees only globals.
    return source === undefined ? (built ?? load(modules)) : (0, eval)(source)(modules);
  };
  const withApp = (use) => {
    app ??= choose();
    return app instanceof Promise ? app.then((loaded) => use((app = loaded))) : use(app);
  };
  const describe = ({ activity, workflow }) => {
    (activity ?? workflow).declareWants();
    return activity?.describe() ?? [];
  };
  return {
    activity: {
      describe: () => withApp(describe),
      run: (name, input) => withApp(({ activity }) => activity.run(name, input)),
    },
    workflow: {
      describe: () => withApp(({ workflow }) => workflow?.describe() ?? []),
      round: (news) => withApp(({ workflow }) => workflow.round(news)),
    },
  };
}
