// Begins a session with the code in a link, and ends it.

import { Client, isRefusal } from "./client.js";
import { session } from "./session.js";
import { signOutOtherTabs } from "./tabs.js";

/** @param {string} link */
export const codeInLink = (link) => /#code=([^\s&]+)/.exec(link)?.[1];

/** The code in the address, if there is one. It leaves the address. */
export function takeCodeFromAddress() {
  const code = codeInLink(location.hash);
  if (code) history.replaceState(null, "", "#/");
  return code;
}

/** @param {string} code */
export async function signInWithCode(code) {
  const { token } = await new Client(null).postWith(code, "sign-in");
  session.signIn(token);
}

/** If the server cannot be told, the tab keeps its token, so that it can try again. */
export async function signOut() {
  await new Client(null).post("sign-out").catch((error) => {
    if (!isRefusal(error, 401)) throw error;
  });
  signOutOtherTabs(session.token);
  session.signOut();
}
