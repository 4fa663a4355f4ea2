// Signs in, and shows the page that the address names.

import { Refusal, get } from "./api/client.js";
import { keepsEveryDigit } from "./api/json.js";
import { session } from "./api/session.js";
import { signInWithCode, takeCodeFromAddress } from "./api/sign-in.js";
import { instancePage } from "./instance/page.js";
import { componentsPage } from "./pages/components.js";
import { instancesPage } from "./pages/instances.js";
import { overviewPage } from "./pages/overview.js";
import { signInPage } from "./pages/sign-in.js";
import { workflowPage, workflowsPage } from "./pages/workflows.js";
import { html } from "./ui/dom.js";
import { currentRoute } from "./ui/routes.js";
import { shell } from "./ui/shell.js";
import { applyTheme } from "./ui/theme.js";
import { setServerTime } from "./ui/time.js";
import { empty } from "./ui/widgets.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let leaving = new AbortController();
/** @type {Api.Access | undefined} */
let access;

/** @param {string} section @param {string | undefined} name @returns {(page: Page) => void} */
function pageAt(section, name) {
  if (section === "") return overviewPage;
  if (section === "instances") return name ? instancePage : instancesPage;
  if (section === "workflows") return name ? workflowPage : workflowsPage;
  if (section === "components") return componentsPage;
  return ({ root }) => root.append(empty("There is no such page", html.a({ href: "#/" }, "Go to the overview")));
}

function leavePage() {
  leaving.abort();
  leaving = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  return leaving.signal;
}

function showPage() {
  if (!access) return;
  const { section, name, query } = currentRoute();
  const root = html.main({ tabindex: -1 });
  const focused = document.activeElement?.id;
  document.title = `${name ?? (section || "overview")} · windlass`;
  app.replaceChildren(...shell({ access, section, root, reconnect }));
  pageAt(section, name)({ root, access, name: name ?? "", query, signal: leavePage() });
  ((focused && document.getElementById(focused)) || root).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/**
 * With no token it still asks, since an application that embeds windlass may vouch for the request.
 * @param {string} [code] From a link, to sign in with first.
 */
async function reconnect(code) {
  const signal = leavePage();
  access = undefined;
  try {
    if (code) await signInWithCode(code);
    const granted = await get("access", {}, signal);
    setServerTime(granted.now);
    access = granted;
    showPage();
  } catch (error) {
    if (signal.aborted) return;
    let reason = /** @type {Error} */ (error).message;
    if (error instanceof Refusal && error.status === 401) {
      // Whoever opens a link twice in one tab is still signed in.
      if (code && session.token) return reconnect();
      reason = session.token ? "That token is wrong or has expired." : "";
      if (code) reason = "That link has been used or has expired.";
      session.signOut();
    }
    document.title = "sign in · windlass";
    signInPage(app, reason, reconnect);
  }
}

function followAddress() {
  const code = takeCodeFromAddress();
  if (code) reconnect(code);
  else showPage();
}

applyTheme();
if (keepsEveryDigit) {
  addEventListener("hashchange", followAddress);
  addEventListener("unauthenticated", () => access && reconnect());
  reconnect(takeCodeFromAddress());
} else {
  app.append(empty("This browser is too old", "It lacks JSON.rawJSON, and so would round large integers."));
}
