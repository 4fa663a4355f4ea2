// Begins a session with the code in a link, and ends it.

import { Refusal, post, postWith } from "./client.js";
import { session } from "./session.js";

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
  const { token } = await postWith(code, "sign-in");
  session.signIn(token);
}

/** If the server cannot be told, the tab keeps its token, so that it can try again. */
export async function signOut() {
  await post("sign-out").catch((error) => {
    const hasEnded = error instanceof Refusal && error.status === 401;
    if (!hasEnded) throw error;
  });
  session.signOut();
}
