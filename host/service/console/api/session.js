// The token and tenant of this tab. They are in no cookie, so another site cannot make the browser send them.

const TOKEN = `windlass token ${location.pathname}`;
const TENANT = `windlass tenant ${location.pathname}`;

export const session = {
  get token() {
    return sessionStorage.getItem(TOKEN);
  },
  get tenant() {
    return sessionStorage.getItem(TENANT);
  },
  /** @param {string} name */
  chooseTenant(name) {
    sessionStorage.setItem(TENANT, name);
  },
  /** @param {string} token */
  signIn(token) {
    this.signOut();
    sessionStorage.setItem(TOKEN, token.trim());
  },
  signOut() {
    sessionStorage.removeItem(TOKEN);
    sessionStorage.removeItem(TENANT);
  },
};
