import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { examples } from "../options.ts";

export function define(command: Command): void {
  command.addHelpText("after", examples("sello demo")).action(async () => {
    const { playDemo } = await import("../demo/story.ts");
    // A user's own settings would point the demo at real keys and stores.
    for (const name of Object.keys(process.env)) if (name.startsWith("SELLO_")) delete process.env[name];
    const dir = await mkdtemp(join(tmpdir(), "sello-demo-"));
    process.on("exit", () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
    await playDemo(dir);
    console.log(
      '\nAll of that ran for real, and nothing is left running. For your own service, start with "sello dev".',
    );
  });
}
