// The token of this tab. It is in no cookie, so another site cannot make the browser send it.

const TOKEN = `windlass token ${location.pathname}`;

export const session = {
  get token() {
    return sessionStorage.getItem(TOKEN);
  },
  /** @param {string} token */
  signIn(token) {
    sessionStorage.setItem(TOKEN, token.trim());
  },
  signOut() {
    sessionStorage.removeItem(TOKEN);
  },
};
