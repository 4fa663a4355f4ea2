// The console's own addresses, which all lie in the fragment. Each names its tenant.

/** With its `?`, and without the members that are empty. A list repeats its name. @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value || value === 0 ? [[name, String(value)]] : [])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @param {string} path @param {Query} [query] */
const address = (path, query) => `#/${path}${queryString({ tenant: currentRoute().tenant, ...query })}`;

export const links = {
  /** @param {string} section @param {string} [tenant] Another than the present one. */
  section: (section, tenant) => address(section, tenant ? { tenant } : {}),
  /** @param {Query} [filter] */
  instances: (filter) => address("instances", filter),
  /** @param {string} id */
  instance: (id) => address(`instances/${encodeURIComponent(id)}`),
  /** @param {string} reference */
  workflow: (reference) => address(`workflows/${encodeURIComponent(reference)}`),
};

/** An id may have been typed with a bare `%`. @param {string} name */
function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

/** The parts of `#/SECTION/NAME?QUERY`. */
export function currentRoute() {
  const [, section = "", name, search] = /^#\/?([^/?]*)\/?([^?]+)?(.*)/.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  return { section, name: name && decoded(name), query, tenant: query.get("tenant") };
}

/** Changes parameters of the address, and adds no step for Back. @param {Record<string, string | undefined>} changes */
export function amendAddress(changes) {
  const { query } = currentRoute();
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, "", `${location.hash.split("?")[0] || "#/"}?${query}`);
}

/** Goes on from a page, unless the user has left it meanwhile. @param {Page} page @param {() => string} link */
export function goFrom({ signal }, link) {
  if (signal.aborted) return;
  // The same address can stand for a new run of its id.
  if (location.hash === link()) dispatchEvent(new Event("hashchange"));
  else location.hash = link();
}
