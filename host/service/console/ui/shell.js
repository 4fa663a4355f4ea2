// The bar above every page.

import { mayRead } from "../api/roles.js";
import { session } from "../api/session.js";
import { signOut } from "../api/sign-in.js";
import { html } from "./dom.js";
import { icon } from "./icons.js";
import { links } from "./routes.js";
import { toggleTheme } from "./theme.js";
import { badge, button, capitalized, iconButton } from "./widgets.js";

export const brand = () => [html.img({ src: "icon.svg", alt: "", width: 24, height: 24 }), "windlass"];

const SECTIONS = ["", "instances", "workflows", "deployments", "components"];

/** @param {Api.Access} access @param {string} section */
function tenantChoice({ operator, tenant, tenants }, section) {
  if (!operator) return html.span({ class: "muted", title: "Tenant" }, tenant);
  const names = [...new Set([...tenants, tenant])].sort();
  const select = html.select(
    { "aria-label": "Tenant", title: "Tenant", id: "tenant" },
    names.map((name) => html.option({ selected: name === tenant }, name)),
  );
  // The rest of the address belongs to the tenant before.
  select.onchange = () => (location.hash = links.section(section, select.value));
  return names.length > 1 && select;
}

/** @param {() => void} reconnect */
export async function leave(reconnect) {
  await signOut();
  history.replaceState(null, "", "#/");
  reconnect();
}

/** @param {{access: Api.Access, section: string, root: HTMLElement, reconnect: () => void}} parts */
export function shell({ access, section, root, reconnect }) {
  const tabs = (mayRead(access) ? SECTIONS : ["instances"]).map((name) =>
    html.a(
      { href: links.section(name), title: capitalized(name || "overview"), "aria-current": name === section && "page" },
      icon(name || "overview"),
      capitalized(name || "overview"),
    ),
  );
  const role = access.role ?? "admin";
  const bar = html.header(
    { class: "top-bar" },
    button("Skip to content", () => root.focus(), { kind: "skip" }),
    html.a({ class: "brand", href: links.section(""), title: `windlass ${access.version}` }, brand()),
    html.nav({ "aria-label": "Sections" }, tabs),
    html.div(
      { class: "actions" },
      role !== "admin" && html.span({ title: "The role of your token" }, badge("pending", role)),
      tenantChoice(access, section),
      iconButton("theme", "Switch between light and dark", toggleTheme),
      session.token && iconButton("leave", "Sign out", () => leave(reconnect)),
    ),
  );
  return [bar, root];
}
