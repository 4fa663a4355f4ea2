// Stands for the host's interfaces in a native test, where nothing reaches outside.

export { call, current, get, publish } from "./fake-host.ts";

function absent() {
  throw new Error("a native test has no HTTP, SQL or secrets; mock this activity");
}

export const write = (level, message) => console.log(`${level}: ${message}`);
export const declare = () => {};

export { absent as secret };
export { absent as query, absent as execute, absent as batch };
export { absent as savepoint, absent as releaseSavepoint, absent as rollbackSavepoint };
export { absent as Fields, absent as OutgoingRequest, absent as OutgoingBody, absent as handle };
export { absent as httpErrorCode, absent as poll, absent as subscribeDuration };
