// Signs in, and shows the page that the address names.

import { Client, isInDoubt, isRefusal } from "./api/client.js";
import { keepsEveryDigit } from "./api/json.js";
import { mayRead } from "./api/roles.js";
import { session } from "./api/session.js";
import { signInWithCode, takeCodeFromAddress } from "./api/sign-in.js";
import { answerOtherTabs, askOtherTabs } from "./api/tabs.js";
import { instancePage } from "./instance/page.js";
import { componentsPage } from "./pages/components.js";
import { deploymentsPage } from "./pages/deployments.js";
import { briefInstancePage, deskPage } from "./pages/desk.js";
import { instancesPage } from "./pages/instances.js";
import { overviewPage } from "./pages/overview.js";
import { signInPage } from "./pages/sign-in.js";
import { workflowPage, workflowsPage } from "./pages/workflows.js";
import { html } from "./ui/dom.js";
import { amendAddress, currentRoute, links } from "./ui/routes.js";
import { leave, shell } from "./ui/shell.js";
import { applyTheme } from "./ui/theme.js";
import { setServerTime } from "./ui/time.js";
import { button, empty } from "./ui/widgets.js";

const RETRY_MS = 2000;

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let leaving = new AbortController();
/** @type {Api.Access | undefined} */
let access;

/** @param {Api.Access} access @param {string} section @param {string | undefined} name @returns {(page: Page) => void} */
function pageAt(access, section, name) {
  if (!mayRead(access)) return section === "instances" && name ? briefInstancePage : deskPage;
  if (section === "") return overviewPage;
  if (section === "instances") return name ? instancePage : instancesPage;
  if (section === "workflows") return name ? workflowPage : workflowsPage;
  if (section === "deployments") return deploymentsPage;
  if (section === "components") return componentsPage;
  const home = html.a({ href: links.section("") }, "Go to the overview");
  return ({ root }) => root.append(empty("There is no such page", home));
}

function leavePage() {
  leaving.abort();
  leaving = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  return leaving.signal;
}

/** @param {Api.Access} access @param {string} [focused] The id of the control that had the focus. */
function showPage(access, focused) {
  const { section, name, query } = currentRoute();
  const root = html.main({ tabindex: -1 });
  const signal = leavePage();
  document.title = `${name ?? (section || "overview")} · ${access.tenant} · windlass`;
  app.replaceChildren(...shell({ access, section, root, reconnect }));
  pageAt(
    access,
    section,
    name,
  )({ root, access, api: new Client(access.tenant, signal), name: name ?? "", query, signal });
  ((focused && document.getElementById(focused)) || root).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {string} title @param {Child} [hint] */
const showMessage = (title, hint) => app.replaceChildren(html.main({ role: "status" }, empty(title, hint)));

/** @param {string} [code] The one that was refused. */
function askForToken(code) {
  // Whoever opens a link twice in one tab is still signed in.
  if (code && session.token) return reconnect();
  let reason = session.token ? "That token is wrong or has expired." : "";
  if (code) reason = "That link has been used or has expired.";
  session.signOut();
  document.title = "sign in · windlass";
  signInPage(app, reason, reconnect);
}

/**
 * With no token it still asks, since an application that embeds windlass may vouch for the request.
 * @param {string} [code] From a link, to sign in with first.
 * @param {string} [failure] Why the try before failed.
 * @returns {Promise<void>}
 */
async function reconnect(code, failure) {
  const focused = document.activeElement?.id;
  const signal = leavePage();
  access = undefined;
  // The page before may be another tenant's, so it goes at once.
  if (!failure) showMessage("Connecting…");
  try {
    if (code) await signInWithCode(code);
    code = undefined;
    const granted = await new Client(currentRoute().tenant, signal).get("access");
    if (signal.aborted) return;
    setServerTime(granted.now);
    amendAddress({ tenant: granted.tenant });
    access = granted;
    showPage(granted, focused);
  } catch (error) {
    if (signal.aborted) return;
    const reason = /** @type {Error} */ (error).message;
    if (isRefusal(error, 401)) return askForToken(code);
    if (isInDoubt(error) || isRefusal(error, 429)) {
      showMessage("Waiting for the server", `${reason} This page keeps trying.`);
      setTimeout(() => signal.aborted || reconnect(code, reason), RETRY_MS);
      return;
    }
    const ways = [
      html.a({ class: "button", href: "#/" }, "Go to the overview"),
      " ",
      button("Sign out", () => leave(reconnect)),
    ];
    showMessage(`This address cannot be opened: ${reason}`, ways);
  }
}

function followAddress() {
  const code = takeCodeFromAddress();
  if (!code && access?.tenant === currentRoute().tenant) showPage(access, document.activeElement?.id);
  else reconnect(code);
}

applyTheme();
if (keepsEveryDigit) {
  const code = takeCodeFromAddress();
  addEventListener("hashchange", followAddress);
  addEventListener("unauthenticated", () => access && reconnect());
  answerOtherTabs(() => access, reconnect);
  if (!code && !session.token) askOtherTabs(currentRoute().tenant);
  reconnect(code);
} else {
  app.append(empty("This browser is too old", "It lacks JSON.rawJSON, and so would round large integers."));
}
