// An app whose one activity is steered by the test. These programs are CommonJS, and the tests are ES modules.

const { existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { App } = require("windlass-workflows");

const settings = JSON.parse(process.argv[2]);
const app = new App();

function say(event, facts = {}) {
  console.log(`${event} ${JSON.stringify(facts)}`);
}

// The first try reports progress, and goes on until the file `until` exists. A repeat ends at once.
app.activity(
  settings.activity,
  async ({ until }, { idempotencyKey: key, attempt, progress, heartbeat, log, signal }) => {
    const facts = { key, attempt, progress, pid: process.pid };
    say("began", facts);
    if (progress) return facts;
    heartbeat({ row: 1 });
    log.info("at row 1");
    while (!signal.aborted && !(until && existsSync(until))) await sleep(20);
    if (signal.aborted) heartbeat({ row: 2 });
    say("ended", { isAborted: signal.aborted });
    return facts;
  },
);

module.exports = { app, say, settings };
