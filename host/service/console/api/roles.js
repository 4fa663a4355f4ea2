// What a token's role allows. The server enforces it; the console only leaves out what would be refused.

/** Each may change all that the one before may. */
const ROLES = ["read", "start", "operate", "deploy", "admin"];

/** @param {Page} page @param {"start" | "operate" | "deploy"} needed */
export const may = ({ access }, needed) => ROLES.indexOf(access.role ?? "admin") >= ROLES.indexOf(needed);

/** @param {Api.Access} access */
export const mayRead = ({ role }) => role !== "start";
