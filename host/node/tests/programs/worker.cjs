const { app, say, settings } = require("./steps.cjs");

app.work(settings.url, settings.token, settings.options).then(() => say("stopped"));
process.once("SIGTERM", () => say("signalled"));
