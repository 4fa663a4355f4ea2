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

test("an object's own `find` gets a class as it is, however the object is reached", async () => {
  class User {}
  class Store {
    find(Entity) {
      return Entity === User;
    }
  }
  class Cached extends Store {
    find(Entity) {
      return super.find(Entity);
    }
  }
  const open = () => new Store();
  const app = { store: new Store(), open };
  const main = () => [
    app?.store.find(User),
    app?.store?.find(User),
    app?.open()
      .find(User),
    open?.().find(User),
    app.open?.().find(User),
    new Cached().find(User),
  ];
  assert.deepEqual(await outputOf(main), Array(6).fill(true));
});

test("an optional chain keeps its meaning around a callback", async () => {
  const handler = () => true;
  const app = { own: { catch: (given) => given === handler }, items: [1] };
  const main = (none) => {
    assert.throws(() => app?.missing.find(handler), TypeError);
    assert.equal(none?.items.map(assert.fail()).find(handler).more, undefined);
    assert.equal(none?.inner?.items.find(handler), undefined);
    return [app?.own.catch(handler), app?.items.map(handler).find(handler)];
  };
  assert.deepEqual(await outputOf(main), [true, true]);
});

test("a named callback is still seen through in an optional chain", async () => {
  const work = async () => {
    await flow.sleep(1);
    await flow.call("slow");
  };
  const order = { items: [1], list: () => [1] };
  for (const main of [() => order?.items.forEach(work), () => order.list?.().forEach(work)]) {
    assert.equal(calls(await finished(main)), "slow@1");
  }
});

test("a `using` in the head of a `for` is disposed of when it was", async () => {
  const seen = [];
  const resource = (name) => ({ name, [Symbol.dispose ?? Symbol.for("Symbol.dispose")]: () => seen.push(`-${name}`) });
  await finished(async () => {
    each: for (using item of [resource("a"), resource("b")]) {
      seen.push(item.name);
      continue each;
    }
    for (using one = resource("c"), two = resource("d"); seen.length < 6; ) seen.push(one.name + two.name);
  });
  assert.equal(seen.join(" "), "a -a b -b cd cd -d -c");
});

test("a statement that ends in `++` needs no semicolon", async () => {
  /* eslint-disable @typescript-eslint/no-unused-expressions -- the statements are what is tested */
  const main = async () => {
    let count = 0
    await count++
    [1].length
    const before = await count++
    (() => count++)()
    void count--
    `text`.length
    for (let index = await count++; index < 0; await index++);
    return [before, count]
  };
  /* eslint-enable */
  assert.deepEqual(await outputOf(main), [1, 3]);
});

test("a revoked proxy can go anywhere", async () => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const get = () => proxy;
  const main = async () => {
    get();
    void get();
    void [get()];
    [1].forEach(get);
    return [get(), ...[1].map(get), { next: get }.next()].map((each) => each === proxy);
  };
  assert.deepEqual(await outputOf(main), [true, true, true]);
});

test("a frozen promise can go anywhere", async () => {
  const later = async () => await flow.sleep(1).then(() => 1);
  const frozen = () => Object.freeze(later());
  const nap = () => Object.freeze(new Promise((wake) => setTimeout(() => wake(1), 1000)));
  const main = async () => {
    void Object.freeze(Promise.resolve());
    const values = [await frozen(), await frozen().then(Number), await Promise.race([frozen()]), await nap()];
    void Object.freeze((async () => await flow.call("slow"))());
    return values;
  };
  const run = await finished(main);
  assert.deepEqual([run.output, run.elapsed], [[1, 1, 1, 1], 4]);
});
