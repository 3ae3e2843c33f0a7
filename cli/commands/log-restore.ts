import type { Command } from "commander";
import { readFormat } from "../../log-server/export/layout.ts";
import { httpSource } from "../../log-server/export/place.ts";
import { restoreLog } from "../../log-server/export/restore.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { SelloError } from "../../src/error.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { isUrl } from "../../src/io/request.ts";
import { formatVkey } from "../../src/tlog/note-key.ts";
import { destinationAt, S3_HELP } from "../export-place.ts";
import { dirOption, examples, pathOption, storeOption } from "../options.ts";
import { progressBar } from "../progress.ts";

interface Options {
  dir?: string;
  store?: string;
  policy?: string;
}

export function define(command: Command): void {
  command
    .argument("<export>", "a folder, s3://BUCKET/PREFIX, or the URL at which an export is served")
    .addOption(storeOption("logStore", "where to rebuild the log"))
    .addOption(pathOption("policy", "the log's public key and its quorum"))
    .addOption(dirOption())
    .addHelpText(
      "after",
      "\nRun it again to finish a restore that was stopped, or to add what was exported since.",
    )
    .addHelpText("after", S3_HELP)
    .addHelpText("after", examples("sello log restore /srv/log --store postgres://sello@localhost/sello"))
    .action(run);
}

async function run(location: string, { dir, ...options }: Options): Promise<void> {
  const source = isUrl(location) ? httpSource(location) : destinationAt(location);
  const policyPath = options.policy ?? defaultPath("policy", dir);
  const { logs } = await readPolicy(policyPath);
  const vkey = await readFormat(source);
  if (vkey === undefined)
    throw new SelloError("export-missing", `there is no export at ${location}; "sello log export" makes one`);
  const log = logs.find(({ key }) => formatVkey(key) === vkey);
  if (!log)
    throw new SelloError(
      "log-unknown",
      `${location} is an export of ${vkey}, which ${policyPath} does not list`,
    );

  const progress = progressBar("leaves");
  const store = await openLogStore(options.store ?? defaultPath("logStore", dir));
  try {
    const { from, size } = await restoreLog({ source, log, store, onProgress: progress.update }).finally(
      progress.clear,
    );
    console.log(`the store holds ${size} leaves of ${log.url}, ${size - from} of them new`);
  } finally {
    await store.close();
  }
}
