/** The host counts open handles, and a child must be closed before its parent. */

export function close(resource: object): void {
  (resource as Record<symbol, () => void>)[Symbol.dispose ?? Symbol.for("dispose")]();
}

export function closing<Handle extends object, T>(resource: Handle, use: (resource: Handle) => T): T {
  try {
    return use(resource);
  } finally {
    close(resource);
  }
}
