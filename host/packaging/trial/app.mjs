import { App } from "windlass-workflows";

const app = new App();
app.activity("double", ({ n }) => ({ n: n * 2 }));

const client = await app.host({ store: "data", workflows: ["add.yaml", "double-and-add.yaml"] });
const instance = await client.start("double-and-add", { n: 20 });
console.log(JSON.stringify(await instance.output()));
await client.close();
