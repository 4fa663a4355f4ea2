// The console's own addresses, which all lie in the fragment.

/** With its `?`, and without the members that are empty. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

export const links = {
  /** @param {Query} [filter] */
  instances: (filter = {}) => `#/instances${queryString(filter)}`,
  /** @param {string} id */
  instance: (id) => `#/instances/${encodeURIComponent(id)}`,
  /** @param {string} reference */
  workflow: (reference) => `#/workflows/${encodeURIComponent(reference)}`,
};

/** The parts of `#/SECTION/NAME?QUERY`. */
export function currentRoute() {
  const [, section = "", name, search] = /^#\/?([^/?]*)\/?([^?]+)?(.*)/.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  try {
    return { section, name: name && decodeURIComponent(name), query };
  } catch {
    // An id typed with a bare `%`.
    return { section, name, query };
  }
}
