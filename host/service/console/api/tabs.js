// Lends the token to the console's other tabs, so that a link opened in a new one needs no sign-in.

import { session } from "./session.js";

const channel = new BroadcastChannel(`windlass ${location.pathname}`);
let isAsking = false;

/** @param {string | null} tenant The one that the address names. */
export function askOtherTabs(tenant) {
  isAsking = true;
  channel.postMessage({ kind: "ask", tenant });
}

/** @param {string | null} token */
export function signOutOtherTabs(token) {
  isAsking = false;
  channel.postMessage({ kind: "signOut", token });
}

/** @param {() => Api.Access | undefined} currentAccess @param {() => void} reconnect */
export function answerOtherTabs(currentAccess, reconnect) {
  channel.onmessage = ({ data: { kind, tenant, token } }) => {
    const access = currentAccess();
    if (kind === "ask") {
      const opensIt = access && (access.operator || !tenant || tenant === access.tenant);
      if (opensIt && session.token) channel.postMessage({ kind: "lend", token: session.token });
    } else if (kind === "lend" && isAsking) {
      isAsking = false;
      if (session.token) return;
      session.signIn(token);
      reconnect();
    } else if (kind === "signOut" && token === session.token) {
      session.signOut();
      reconnect();
    }
  };
}
