/** Where the package and an embedded host say what goes wrong. */

export type Level = "debug" | "info" | "warn" | "error";

/** `console` fits, and so do the loggers of pino and winston. */
export type Logger = Record<Level, (message: string) => void>;

function toStandardError(level: Level): (message: string) => void {
  return (message) => process.stderr.write(`windlass: ${level}: ${message}\n`);
}

export const standardError: Logger = {
  debug: toStandardError("debug"),
  info: toStandardError("info"),
  warn: toStandardError("warn"),
  error: toStandardError("error"),
};
