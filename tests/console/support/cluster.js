// Two hosts on a throw-away PostgreSQL, behind nginx.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { chmod, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { apiOf, launch, runUntil, scratchProject } from "./server.js";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65534;

const debianFolders = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
const folders = [process.env.POSTGRES_BIN ?? [], debianFolders, process.env.PATH.split(delimiter), "/usr/sbin"].flat();
/** @param {string} name */
const tool = (name) => folders.map((folder) => join(folder, name)).find(existsSync);

export const lacksCluster = !["initdb", "postgres", "nginx"].every(tool) && "PostgreSQL or nginx is not installed";

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** @param {string} cwd */
async function startPostgres(cwd) {
  const options = { cwd, env: { LC_ALL: "C" }, ...(process.getuid() === 0 && { uid: NOBODY, gid: NOBODY }) };
  const port = await freePort();
  await promisify(execFile)(
    tool("initdb"),
    ["-U", "windlass", "-A", "trust", "-E", "UTF8", "--no-sync", "data"],
    options,
  );
  const args = ["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", String(port), "-F"];
  const run = () => runUntil(tool("postgres"), args, options, /ready to accept connections/);
  let server = await run();
  return {
    url: `postgres://windlass@127.0.0.1:${port}/postgres?sslmode=disable`,
    stop: () => server.kill("SIGINT"),
    resume: async () => (server = await run()),
  };
}

/** Takes the hosts in turn, and says which one answered. @param {string} cwd @param {string[]} origins */
async function startNginx(cwd, origins) {
  const port = await freePort();
  const config = `
    daemon off;
    master_process off;
    pid nginx.pid;
    error_log stderr notice;
    events {}
    http {
      access_log off;
      ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`).join(" ")}
      upstream hosts { ${origins.map((origin) => `server ${new URL(origin).host};`).join(" ")} }
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass http://hosts; add_header answered-by $upstream_addr; }
      }
    }`;
  await writeFile(join(cwd, "nginx.conf"), config);
  const args = ["-p", cwd, "-c", "nginx.conf", "-e", "stderr"];
  const { kill } = await runUntil(tool("nginx"), args, {}, /getrlimit/);
  return { origin: `http://127.0.0.1:${port}`, stop: kill };
}

/** @param {(string | object)[]} workflows @param {string} settings */
export async function serveCluster(workflows, settings) {
  const folder = await mkdtemp(join(tmpdir(), "windlass-cluster-"));
  await chmod(folder, 0o777);
  const project = await scratchProject(workflows, settings);
  const postgres = await startPostgres(folder);
  const hosts = {};
  /** @param {string} id @param {string[]} args */
  const addHost = async (id, ...args) =>
    (hosts[id] = await launch(project, ["--host-id", id, "--store", postgres.url, ...args]));
  await addHost("web-1");
  await addHost("web-2");
  const origins = Object.values(hosts).map(({ origin }) => origin);
  const nginx = await startNginx(folder, origins);
  const api = apiOf(() => nginx.origin);
  return {
    ...api,
    origin: nginx.origin,
    link: () => api.command(["console"]),
    hosts,
    addHost,
    postgres,
    async stop() {
      await Promise.all([nginx.stop(), ...Object.values(hosts).map((host) => host.kill())]);
      await postgres.stop();
      await Promise.all([folder, project].map((path) => rm(path, { recursive: true, force: true })));
    },
  };
}
