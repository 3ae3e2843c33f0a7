import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startProgram } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

/** Imports the package's entry points in a process in which server code cannot be loaded. */
function importing(...entries: string[]) {
  const dir = tempDir();
  writeFileSync(
    join(dir, "hook.mjs"),
    `export async function resolve(name, context, next) {
      if (/^(hono|@hono\\/|pg$)|\\/listen\\.ts$/.test(name)) throw new Error("server code: " + name);
      return next(name, context);
    }`,
  );
  writeFileSync(
    join(dir, "main.mjs"),
    `(await import("node:module")).register("./hook.mjs", import.meta.url);
    for (const entry of process.argv.slice(2)) await import(entry);`,
  );
  const urls = entries.map((entry) => new URL(`../../src/${entry}index.ts`, import.meta.url).href);
  return startProgram(join(dir, "main.mjs"), urls).exited;
}

test("importing the service side loads no server code, though the canary does", async () => {
  expect(
    await Promise.all([importing("", "service/mcp/", "service/http/"), importing("canary/")]),
  ).toMatchObject([{ code: 0 }, { code: 1, stderr: expect.stringContaining("server code") }]);
});
