// Builds elements, and updates a page in place. Strings only ever become text nodes or attribute values.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */
/** @template T @typedef {(attributes?: Attributes, ...children: Child[]) => T} Builder */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "onsubmit", "onkeydown"]);
/** Attributes that the user's own doing sets, and which a refresh must leave. */
const KEPT = ["open", "aria-busy"];

/** @param {Child[]} children @returns {(Node | string)[]} */
function flatten(children) {
  const all = /** @type {unknown[]} */ (children).flat(Infinity);
  return all.flatMap((child) => (child instanceof Node ? child : child || child === 0 ? String(child) : []));
}

/** @param {string} namespace @returns {any} */
function builders(namespace) {
  /** @param {string} tag @returns {Builder<Element>} */
  const builder =
    (tag) =>
    (attributes = {}, ...children) => {
      const element = /** @type {HTMLElement} */ (document.createElementNS(namespace, tag));
      for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") Reflect.set(element, name, value);
        // The content security policy refuses the attribute.
        else if (name === "style") element.style.cssText = String(value);
        else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
        else if (value !== null && value !== undefined) element.setAttribute(name, String(value));
      }
      for (const child of flatten(children)) element.append(child);
      return element;
    };
  return new Proxy({}, { get: (_, tag) => builder(String(tag)) });
}

/** @type {{[Tag in keyof HTMLElementTagNameMap]: Builder<HTMLElementTagNameMap[Tag]>}} */
export const html = builders("http://www.w3.org/1999/xhtml");

/** @type {{[Tag in keyof SVGElementTagNameMap]: Builder<SVGElementTagNameMap[Tag]>}} */
export const svg = builders("http://www.w3.org/2000/svg");

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function patch(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !KEPT.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const handler of HANDLERS) Reflect.set(old, handler, fresh[handler]);
  if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute("checked");
  render(old, [...fresh.childNodes]);
}

/**
 * Makes `parent` show `children`, keeping the nodes that it has, and with them focus, scrolling and selected text.
 * Siblings are matched by tag and `data-key`, in order.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = flatten(children).map((child) => {
    const fresh = typeof child === "string" ? new Text(child) : child;
    const old = spare.get(identity(fresh))?.shift();
    if (old instanceof Element) patch(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (fresh));
    else if (old && old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old ?? fresh;
  });
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
