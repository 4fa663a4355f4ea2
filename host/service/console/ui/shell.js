// The bar above every page.

import { session } from "../api/session.js";
import { signOut } from "../api/sign-in.js";
import { reportFailure } from "./dialog.js";
import { html } from "./dom.js";
import { icon } from "./icons.js";
import { toggleTheme } from "./theme.js";
import { button, capitalized, iconButton } from "./widgets.js";

export const brand = () => [html.img({ src: "icon.svg", alt: "", width: 24, height: 24 }), "windlass"];

/** @param {Api.Access} access @param {() => void} reconnect */
function tenantChoice({ operator, tenant, tenants }, reconnect) {
  if (!operator) return html.span({ class: "muted", title: "Tenant" }, tenant);
  const names = [...new Set([...tenants, tenant])].sort();
  const select = html.select(
    { "aria-label": "Tenant", title: "Tenant", id: "tenant" },
    names.map((name) => html.option({ selected: name === tenant }, name)),
  );
  select.onchange = () => {
    session.chooseTenant(select.value);
    // What the address names belongs to the tenant before.
    history.replaceState(null, "", /^#\/\w*/.exec(location.hash)?.[0]);
    reconnect();
  };
  return names.length > 1 && select;
}

/** @param {{access: Api.Access, section: string, root: HTMLElement, reconnect: () => void}} parts */
export function shell({ access, section, root, reconnect }) {
  const tabs = ["", "instances", "workflows", "components"].map((name) =>
    html.a(
      { href: `#/${name}`, "aria-current": name === section && "page" },
      icon(name || "overview"),
      capitalized(name || "overview"),
    ),
  );
  async function leave() {
    await signOut();
    reconnect();
  }
  const bar = html.header(
    { class: "top-bar" },
    button("Skip to content", () => root.focus(), { kind: "skip" }),
    html.a({ class: "brand", href: "#/", title: `windlass ${access.version}` }, brand()),
    html.nav({ "aria-label": "Sections" }, tabs),
    html.div(
      { class: "actions" },
      tenantChoice(access, reconnect),
      iconButton("theme", "Switch between light and dark", toggleTheme),
      session.token && iconButton("leave", "Sign out", () => reportFailure(leave())),
    ),
  );
  return [bar, root];
}
