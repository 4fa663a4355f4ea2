// Without a cancel, rewritten code does what it would do in plain Node.
import assert from "node:assert/strict";
import { test } from "node:test";

import { flow } from "../../../sdk/typescript/index.ts";
import { start, takes } from "../../../sdk/typescript/testing.ts";
import { calls } from "./rounds.mjs";

const mocks = { slow: () => takes(10) };
const finished = async (main) => (await start(main, null, { mocks })).finish();
const outputOf = async (main) => (await finished(main)).output;

test("an object's own `find` gets a class as it is", async () => {
  class User {
    static table = "users";
    id = 1;
  }
  const store = { find: (Entity) => [Entity.table, new Entity().id] };
  assert.deepEqual(await outputOf(() => store.find(User)), ["users", 1]);
});

test("an object's own methods get the very function that is named", async () => {
  const handler = () => {};
  const isSame = (given) => given === handler;
  const own = { map: isSame, forEach: isSame, catch: isSame, finally: isSame };
  const main = () => [own.map(handler), own?.forEach(handler), own.catch(handler), own.finally(handler)];
  assert.deepEqual(await outputOf(main), [true, true, true, true]);
});

test("an object's own methods see how many parameters a callback has", async () => {
  const lengthOf = (given) => given.length;
  const own = { map: lengthOf, catch: lengthOf, finally: lengthOf };
  const main = () => [own.map((a, b) => a + b), own.catch((a, b, c) => a + b + c), own.finally((a) => a)];
  assert.deepEqual(await outputOf(main), [2, 3, 1]);
});

test("a named callback of a built-in collection is still seen through", async () => {
  const work = async () => {
    await flow.sleep(1);
    await flow.call("slow");
  };
  for (const items of [[1], new Set([1]), new Map([[1, 1]])]) {
    assert.equal(calls(await finished(() => items.forEach(work))), "slow@1");
  }
});

test("a promise whose class has a constructor of its own can go anywhere", async () => {
  // As in the `openai` package.
  class Lazy extends Promise {
    constructor(work) {
      super((resolve) => resolve());
      this.work = work;
    }

    then(onValue, onError) {
      return Promise.resolve(this.work()).then(onValue, onError);
    }
  }
  const lazy = () => new Lazy(() => 5);
  const main = async () => {
    lazy();
    [1].forEach(lazy);
    const kept = lazy();
    return [await kept, await Promise.race([lazy()]), await Promise.resolve(1).finally(lazy)];
  };
  assert.deepEqual(await outputOf(main), [5, 5, 1]);
});

test("a proxy of a promise can be kept", async () => {
  const get = (promise, key) => (key === "then" ? promise.then.bind(promise) : undefined);
  const proxied = () => new Proxy(Promise.resolve(1), { get });
  const main = async () => {
    const kept = proxied();
    return await kept;
  };
  assert.equal(await outputOf(main), 1);
});
