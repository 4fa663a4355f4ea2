import assert from "node:assert/strict";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { killPrograms, Program } from "./support/processes.mjs";
import { folderWith, ROOT, TOGETHER, workflow } from "./support/scratch.mjs";

after(killPrograms);

function installed() {
  const cwd = folderWith({ "echo.yaml": workflow("echo", "[echo: {set: '${ . }'}]") });
  const own = join(cwd, "node_modules/windlass-workflows");
  cpSync(join(ROOT, "host/node/dist"), join(own, "dist"), { recursive: true });
  const env = { WINDLASS_BIN: "" };
  return {
    cwd,
    own,
    run: (...args) => new Program(process.execPath, [join(own, "dist/command.js"), ...args], { cwd, env }),
  };
}

function addBinary(folder) {
  mkdirSync(join(folder, "bin"), { recursive: true });
  writeFileSync(join(folder, "package.json"), "{}");
  symlinkSync(process.env.WINDLASS_BIN, join(folder, "bin/windlass"));
}

test("the command says when there is no binary, and passes on the status of its own", TOGETHER, async () => {
  const { own, run } = installed();
  const missing = run("check");
  assert.equal(await missing.ended, 2);
  assert.match(missing.lines.join("\n"), /is not installed\nhelp: .*WINDLASS_BIN/);

  addBinary(join(own, "native"));
  const refused = run("check", "nothing.yaml");
  assert.equal(await refused.ended, 2);
  assert.match(refused.lines.join("\n"), /nothing\.yaml/);
});

test("the command runs the platform package's binary, which gets its signals", TOGETHER, async () => {
  const { own, run } = installed();
  addBinary(`${own}-${process.platform}-${process.arch}`);
  const host = run("serve", "--listen", "127.0.0.1:0");
  await host.prints(/http:/);
  assert.equal(await host.kill("SIGTERM"), 0);
});
