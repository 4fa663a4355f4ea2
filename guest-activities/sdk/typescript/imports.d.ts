// The host's interfaces, as jco presents them. A function that returns a WIT `result` throws its error side.

declare module "windlass:activity/context@0.1.0" {
  export interface Call {
    tenant: string;
    workflow: string;
    instance: string;
    /** The task's path, such as `/do/0/pay`. */
    task: string;
    /** Counts from 1 under the nearest Retry. */
    attempt: number;
    /** The same on every repeat of a call that did not complete. */
    idempotencyKey: string;
  }
  export function current(): Call;
}

declare module "windlass:activity/log@0.1.0" {
  export type Level = "debug" | "info" | "warn" | "error";
  export function write(level: Level, message: string): void;
}

declare module "windlass:activity/config@0.1.0" {
  export function get(key: string): string | undefined;
  export function secret(name: string): string;
}

declare module "windlass:activity/sql@0.1.0" {
  export type Value =
    | { tag: "null" }
    | { tag: "boolean"; val: boolean }
    | { tag: "integer"; val: bigint }
    | { tag: "real"; val: number }
    | { tag: "blob"; val: Uint8Array }
    | { tag: "text" | "decimal" | "json"; val: string };
  export type ErrorKind = "denied" | "invalid" | "constraint" | "too-large" | "unavailable";
  export interface Error {
    kind: ErrorKind;
    message: string;
  }
  export function query(database: string, statement: string, values: Value[]): { columns: string[]; rows: Value[][] };
  export function execute(database: string, statement: string, values: Value[]): bigint;
  export function batch(database: string, statement: string, rows: Value[][]): bigint;
  export function savepoint(database: string): void;
  export function releaseSavepoint(database: string): void;
  export function rollbackSavepoint(database: string): void;
}

declare module "windlass:activity/host@0.1.0" {
  export interface Failure {
    type: string;
    detail: string;
    status: number;
    permanent: boolean;
    retryAfterMs?: bigint;
  }
  export function call(name: string, input: string): string;
}

declare module "windlass:activity/progress@0.1.0" {
  export function publish(value: string): void;
}

declare module "windlass:activity/wants@0.1.0" {
  export type Kind = "origin" | "secret" | "database" | "setting" | "host-function";
  export function declare(kind: Kind, name: string, reason: string | undefined): void;
}

declare module "wasi:io/poll@0.2.10" {
  export interface Pollable {
    block(): void;
  }
  /** Waits until one is ready, and returns the indexes of those that are. */
  export function poll(pollables: Pollable[]): Uint32Array;
}

declare module "wasi:clocks/monotonic-clock@0.2.10" {
  import type { Pollable } from "wasi:io/poll@0.2.10";
  export function subscribeDuration(nanoseconds: bigint): Pollable;
}

declare module "wasi:http/types@0.2.10" {
  import type { Pollable } from "wasi:io/poll@0.2.10";
  /** A case of any variant. */
  export interface Case {
    tag: string;
    val?: unknown;
  }
  export type ErrorCode = Case;
  export class Fields {
    append(name: string, value: Uint8Array): void;
    entries(): [string, Uint8Array][];
  }
  export class OutgoingRequest {
    constructor(headers: Fields);
    setMethod(method: Case): void;
    setScheme(scheme: Case): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
    body(): OutgoingBody;
  }
  export class OutgoingBody {
    static finish(body: OutgoingBody, trailers: undefined): void;
    write(): OutputStream;
  }
  export interface OutputStream {
    checkWrite(): bigint;
    write(contents: Uint8Array): void;
    subscribe(): Pollable;
  }
  export interface FutureIncomingResponse {
    subscribe(): Pollable;
    /** As it is when the reply is ready, the first time. */
    get(): { val: { tag: "ok"; val: IncomingResponse } | { tag: "err"; val: ErrorCode } };
  }
  export interface IncomingResponse {
    status(): number;
    headers(): Fields;
    consume(): { stream(): InputStream };
  }
  export interface InputStream {
    read(length: bigint): Uint8Array<ArrayBuffer>;
    subscribe(): Pollable;
  }
  export function httpErrorCode(error: unknown): ErrorCode | undefined;
}

declare module "wasi:http/outgoing-handler@0.2.10" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.10";
  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}
