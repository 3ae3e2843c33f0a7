import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Command, Option } from "commander";
import { exportLog, nothingWitnessed } from "../../log-server/export/export.ts";
import { isDatabaseUrl } from "../../log-server/store/database.ts";
import type { LogStore } from "../../log-server/store/log-store.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { SelloError } from "../../src/error.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { parseCheckpoint } from "../../src/tlog/checkpoint.ts";
import { parseNote } from "../../src/tlog/note.ts";
import type { NoteKey } from "../../src/tlog/note-key.ts";
import { createEvents } from "../events.ts";
import { destinationAt, S3_HELP } from "../export-place.ts";
import { dirOption, examples, integerFrom, outputOption, pathOption, storeOption } from "../options.ts";
import { progressBar } from "../progress.ts";
import { untilStopped } from "../serving.ts";
import { addVariables } from "../variables.ts";

/** A follower outlives these. Anything else needs its operator. */
const PASSING = ["unreachable", "store-unavailable"];

interface Options {
  dir?: string;
  store?: string;
  policy?: string;
  follow?: boolean;
  final?: boolean;
  interval: number;
  output: "text" | "json";
}

export function define(command: Command): void {
  command
    .argument("<destination>", "a folder, or s3://BUCKET/PREFIX")
    .addOption(storeOption("logStore", "where the log is kept"))
    .addOption(pathOption("policy", "the log's public key"))
    .option("--follow", "keep exporting as the log grows")
    .option("--interval <seconds>", "with --follow: the pause between passes", integerFrom(1, 3600), 1)
    .addOption(
      new Option("--final", "fail unless the export then holds all of the store").conflicts("follow"),
    )
    .addOption(outputOption())
    .addOption(dirOption())
    .addHelpText("after", S3_HELP)
    .addHelpText("after", examples("sello log export /srv/log", "sello log export s3://logs/2027 --follow"))
    .action(run);
  addVariables(command, "SELLO_EXPORT");
}

async function run(location: string, options: Options): Promise<void> {
  const { dir, final, interval } = options;
  const follow = options.follow && !final;
  const destination = destinationAt(location);
  const events = createEvents(options.output);
  const progress = progressBar("leaves");
  const stop = new AbortController();
  const { signal } = stop;
  const store = await openExisting(options.store ?? defaultPath("logStore", dir));
  try {
    const key = await keyOf(store, options.policy ?? defaultPath("policy", dir));
    let done: { note: string | undefined } | undefined;

    async function pass(): Promise<void> {
      // An idle log costs the destination no requests.
      const note = (await store.readWitnessed())?.note;
      if (done && note === done.note) return;
      const exporting = exportLog({ store, key, destination, signal, onProgress: progress.update });
      const { from, size } = await exporting.finally(progress.clear);
      if (!done || size > from)
        events.info("exported", `${location} holds ${size} leaves, ${size - from} of them new`, {
          from,
          size,
        });
      done = { note };
      if (final) await requireAll(store, size);
    }

    if (!follow) return await pass();
    untilStopped(location).then(() => stop.abort());
    while (!signal.aborted) {
      await pass().catch((thrown) => {
        if (!(thrown instanceof SelloError && PASSING.includes(thrown.code))) throw thrown;
        events.problem(thrown);
      });
      await setTimeout(interval * 1000, undefined, { signal }).catch(() => {});
    }
  } finally {
    await store.close();
  }
}

/** Opening makes a store, and an empty one under a mistyped name could later be taken for the log's. */
function openExisting(location: string): Promise<LogStore> {
  if (isDatabaseUrl(location) || existsSync(join(location, "FORMAT"))) return openLogStore(location);
  throw new SelloError(
    "file-missing",
    `there is no log store at ${location}; check --store, or start the log first`,
  );
}

async function keyOf(store: LogStore, policyPath: string): Promise<NoteKey> {
  const witnessed = await store.readWitnessed();
  if (!witnessed) throw nothingWitnessed();
  const { origin } = parseCheckpoint(parseNote(witnessed.note).text);
  const log = (await readPolicy(policyPath)).logs.find(({ key }) => key.name === origin);
  if (log) return log.key;
  throw new SelloError("log-unknown", `${policyPath} has no "log" line for ${origin}; add one with its vkey`);
}

async function requireAll(store: LogStore, size: number): Promise<void> {
  const stored = await store.readSize();
  if (stored === size) return;
  throw new SelloError(
    "export-not-final",
    `the store has ${stored} leaves, and the export only ${size}; let the log have them witnessed, stop it, and export again`,
  );
}
