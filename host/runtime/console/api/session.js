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

/** The token in a sign-in link. @param {string} link */
export const tokenInLink = (link) => /#token=([^\s&]+)/.exec(link)?.[1];

/** Signs in with the token in the address, if there is one, and takes it out of the address. */
export function takeTokenFromAddress() {
  const token = tokenInLink(location.hash);
  if (!token) return false;
  history.replaceState(null, "", "#/");
  session.signIn(token);
  return true;
}
