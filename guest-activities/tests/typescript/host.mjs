// The host's imports, shaped as jco shapes them. A test reads `host.sent` and `host.statements`, and sets `host.reply`.

export const host = { statements: [], wants: [], sent: undefined, reply: undefined };

const refuse = (payload) => {
  throw { payload };
};
const resource = (methods) => ({ ...methods, [Symbol.dispose]() {} });
const subscribe = () => resource({ block() {} });

// Node 20 lacks it.
ArrayBuffer.prototype.transfer ??= function () {
  structuredClone(this, { transfer: [this] });
};

export const current = () => ({ idempotencyKey: "test-key" });
export const write = () => {};
export const get = () => undefined;
export const [call, publish] = [write, write];
export const declare = (...want) => host.wants.push(want);
export const secret = () => refuse("withheld");

/** A statement is an error kind to fail with, or returns its parameters as one row. */
export function query(_database, statement, values) {
  if (statement !== "echo") refuse({ kind: statement, message: "no" });
  host.statements.push(values.map((value) => value.tag));
  return { columns: values.map((_, index) => `c${index}`), rows: [values] };
}
export const execute = (...call) => BigInt(query(...call).rows.length);
export const batch = (_database, _statement, rows) => BigInt(rows.length);
export const savepoint = () => host.statements.push("savepoint");
export const releaseSavepoint = () => host.statements.push("release");
export const rollbackSavepoint = () => host.statements.push("rollback");

export class Fields {
  all = {};
  append = (name, value) => (this.all[name] = Buffer.from(value).toString());
}

/** Each character of `host.sent.body` stands for a byte. */
const record = (bytes) => (host.sent.body += Buffer.from(bytes).toString("latin1"));

export class OutgoingRequest {
  constructor(fields) {
    host.sent = { headers: fields.all, body: "" };
  }
  setMethod = ({ tag }) => (host.sent.method = tag);
  setScheme = ({ tag }) => (host.sent.url = `${tag}://`);
  setAuthority = (authority) => (host.sent.url += authority);
  setPathWithQuery = (path) => (host.sent.url += path);
  body = () => resource({ write: () => resource({ checkWrite: () => 7n, write: record, subscribe }) });
}

export const OutgoingBody = { finish() {} };
export const httpErrorCode = () => undefined;

export function handle() {
  const { error, status, headers = {}, body = "" } = host.reply;
  const chunks = Array.from(Buffer.from(body), (byte) => Uint8Array.of(byte));
  const stream = resource({ read: () => chunks.shift() ?? refuse({ tag: "closed" }) });
  const response = resource({
    status: () => status,
    headers: () => resource({ entries: () => Object.entries(headers).map(([name, text]) => [name, Buffer.from(text)]) }),
    consume: () => resource({ stream: () => stream }),
  });
  const outcome = error ? { tag: "err", val: { tag: error } } : { tag: "ok", val: response };
  return resource({ subscribe, get: () => ({ val: outcome }) });
}
