import type { Command } from "commander";
import { type SnapshotOptions, takeSnapshot } from "../../src/conarium/reconcile/take-snapshot.ts";
import { counted, printableJson } from "../../src/display.ts";
import { createFile } from "../../src/io/files.ts";
import { conariumAction, finish } from "../conarium.ts";
import { examples } from "../options.ts";

interface Options extends SnapshotOptions {
  out?: string;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .requiredOption("--role <name>", "the database role that only the gateway uses")
    .option(
      "--database <url>",
      "the role's database, as a user with pg_read_all_stats (default: $SELLO_DATABASE, or the PG variables)",
    )
    .option("--out <path>", "a new file for the snapshot (default: print it)")
    .option("--trust-aliases", "accept PostgreSQL 18 and later, where a read can hide under a table's alias")
    .addHelpText(
      "after",
      examples(
        "sello conarium snapshot --database postgres://auditor@db/shop --role gateway --out 0900.json",
      ),
    );
  conariumAction(command, async ({ out, json, ...options }: Options) => {
    const database = options.database ?? (process.env.SELLO_DATABASE?.trim() || undefined);
    const snapshot = await takeSnapshot({ ...options, database });
    const text = printableJson(snapshot, 0);
    if (out === undefined) return console.log(text);
    // Utility statements keep their literals, such as the password in ALTER ROLE.
    await createFile(out, `${text}\n`, 0o600);
    const { ts, role, entries } = snapshot;
    finish({ ok: true, code: 0, file: out, ts, role, entries: entries.length }, json, () => [
      `${out}: ${counted(entries.length, "pattern")} of ${role} at ${ts}`,
    ]);
  });
}
