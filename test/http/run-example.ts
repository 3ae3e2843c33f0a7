import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Report } from "../../src/index.ts";
import { sello, startProgram, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

/** Runs an example as its comment says to: beside `sello dev`, in an empty folder. */
export async function runExample(name: string) {
  const cwd = tempDir();
  await startSello(["dev", "--port", "0"], { cwd }).printed(/Ready/);
  const example = startProgram(join(import.meta.dirname, "../../examples", name), [], {
    cwd,
    env: { PORT: "0" },
  });
  const [, url] = await example.printed(/listening on (\S+)\n/);
  return {
    url: url as string,
    authorization: `Bearer ${readFileSync(join(cwd, ".sello/token.jwt"), "utf8").trim()}`,
    async stopAndReconstruct() {
      expect(await example.kill("SIGTERM")).toMatchObject({ code: 0 });
      const report = await sello(["reconstruct", "--json"], { cwd });
      expect(report).toMatchObject({ code: 0 });
      return (JSON.parse(report.stdout) as Report).events;
    },
  };
}
