/** SQL on the granted databases. A call is one transaction, and its writes happen exactly once. */

import * as host from "windlass:activity/sql@0.1.0";
import { refuseInWorkflow } from "./ambient.ts";
import { Failure, payloadOf } from "./failure.ts";
import { parse, stringify } from "./json.ts";

/** A Uint8Array is bound as a blob, a Date as ISO 8601 text, and any other object as JSON. */
export type Parameter = null | boolean | number | bigint | string | object;

/** A statement failed. Only the kind `unavailable` is transient. */
export class SqlError extends Failure {
  override name = "SqlError";
  readonly kind: host.ErrorKind;

  constructor(kind: host.ErrorKind, message: string) {
    const like = {
      denied: Failure.authorization(message),
      invalid: { permanent: true },
      constraint: { permanent: true, status: 409 },
      "too-large": { permanent: true, status: 413 },
      unavailable: Failure.communication(503, message),
    };
    super(message, like[kind]);
    this.kind = kind;
  }
}

/** A granted database. Parameters are written `$1`, `$2` … in SQLite and PostgreSQL alike. */
export class Database {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }

  /** Runs a statement and returns its rows, by column name. */
  query<Row = Record<string, unknown>>(statement: string, ...parameters: Parameter[]): Row[] {
    const { columns, rows } = attempt(() => host.query(this.name, statement, parameters.map(lower)));
    const repeated = columns.find((column, index) => columns.indexOf(column) < index);
    if (repeated) throw new SqlError("invalid", `two columns are named \`${repeated}\`; rename one with AS`);
    return rows.map((row) => Object.fromEntries(row.map((value, index) => [columns[index], lift(value)])) as Row);
  }

  /** Runs a statement that returns exactly one row. */
  queryOne<Row = Record<string, unknown>>(statement: string, ...parameters: Parameter[]): Row {
    const rows = this.query<Row>(statement, ...parameters);
    if (rows.length !== 1) throw new SqlError("invalid", `expected one row, got ${rows.length}: ${statement}`);
    return rows[0];
  }

  /** Runs a statement and returns the number of rows that it changed. */
  execute(statement: string, ...parameters: Parameter[]): number {
    return Number(attempt(() => host.execute(this.name, statement, parameters.map(lower))));
  }

  /** Runs a statement once for each row of parameters, and returns the number of rows changed in all. */
  batch(statement: string, rows: Parameter[][]): number {
    const values = rows.map((row) => row.map(lower));
    return Number(attempt(() => host.batch(this.name, statement, values)));
  }

  /** If `work` throws or rejects, its writes are undone and the call can go on. */
  savepoint<T>(work: () => T): T {
    const release = <Value>(value: Value): Value => {
      attempt(() => host.releaseSavepoint(this.name));
      return value;
    };
    const rollBack = (thrown: unknown): never => {
      attempt(() => host.rollbackSavepoint(this.name));
      throw thrown;
    };
    attempt(() => host.savepoint(this.name));
    let outcome: T;
    try {
      outcome = work();
    } catch (thrown) {
      return rollBack(thrown);
    }
    return outcome instanceof Promise ? (outcome.then(release, rollBack) as T) : release(outcome);
  }
}

function attempt<T>(call: () => T): T {
  refuseInWorkflow("SQL");
  try {
    return call();
  } catch (thrown) {
    const { kind, message } = payloadOf(thrown) as host.Error;
    throw new SqlError(kind, message);
  }
}

function lower(value: Parameter, index: number): host.Value {
  if (value === null) return { tag: "null" };
  if (value instanceof Uint8Array) return { tag: "blob", val: value };
  if (value instanceof Date) return { tag: "text", val: value.toISOString() };
  switch (typeof value) {
    case "boolean":
      return { tag: "boolean", val: value };
    case "number":
      return Number.isSafeInteger(value) ? { tag: "integer", val: BigInt(value) } : { tag: "real", val: value };
    case "bigint":
      return BigInt.asIntN(64, value) === value ? { tag: "integer", val: value } : { tag: "decimal", val: `${value}` };
    case "string":
      return { tag: "text", val: value };
    case "object":
      return { tag: "json", val: stringify(value) };
    default:
      throw new SqlError("invalid", `parameter $${index + 1} is ${typeof value}; pass null for NULL`);
  }
}

function lift(value: host.Value): unknown {
  switch (value.tag) {
    case "null":
      return null;
    case "integer":
      return Number.isSafeInteger(Number(value.val)) ? Number(value.val) : value.val;
    case "blob":
      return new Uint8Array(value.val);
    case "json":
      return parse(value.val);
    default:
      return value.val;
  }
}
