import { type Command, Option } from "commander";
import { logApp } from "../../log-server/app.ts";
import { listen } from "../../log-server/listen.ts";
import { openLog } from "../../log-server/log.ts";
import { DEFAULT_QUOTA } from "../../log-server/quota.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { messageOf, SelloError } from "../../src/error.ts";
import { readSigningKey } from "../../src/identity/key-file.ts";
import { openRegistry, type RegistryOptions } from "../../src/identity/registry-source.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { DEFAULT_INDEX_BITS, MAX_INDEX_BITS, MIN_INDEX_BITS } from "../../src/tlog/leaf.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import {
  dirOption,
  examples,
  hostOption,
  integerFrom,
  pathOption,
  portOption,
  registryOptions,
  storeOption,
} from "../options.ts";
import { untilStopped } from "../serving.ts";
import { printable } from "../terminal.ts";

interface Options extends RegistryOptions {
  logKey?: string;
  store?: string;
  policy?: string;
  open?: boolean;
  bits?: number;
  quota: number;
  host: string;
  port: number;
}

export function define(command: Command): void {
  const [registry, rootPub] = registryOptions();
  command
    .addOption(pathOption("logKey", "the log's private key"))
    .addOption(storeOption("logStore", "where the log is kept"))
    .addOption(pathOption("policy", "its witnesses, their URLs and the quorum"))
    .addOption(registry)
    .addOption(rootPub)
    .addOption(
      new Option("--open", "admit receipts under any key, with no registry and no quota").conflicts([
        "registry",
        "rootPub",
        "quota",
      ]),
    )
    .addOption(
      new Option("--quota <receipts>", "new receipts a minute, for each key")
        .argParser(integerFrom(1, 1_000_000_000))
        .default(DEFAULT_QUOTA),
    )
    .option(
      "--bits <bits>",
      `for a new log: its index has 2^bits buckets (default: ${DEFAULT_INDEX_BITS})`,
      integerFrom(MIN_INDEX_BITS, MAX_INDEX_BITS),
    )
    .addOption(hostOption())
    .addOption(portOption(7300))
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello log serve --policy log.policy --registry registry.json --root-pub root.pub.json",
        "sello log serve --open --store /var/lib/sello/log --port 8080",
      ),
    )
    .action(serve);
}

async function serve(options: Options): Promise<void> {
  const { dir, bits, quota } = options;
  const key = await readSigningKey(options.logKey ?? defaultPath("logKey", dir), "log");
  const policy = await readPolicy(options.policy ?? defaultPath("policy", dir));
  const registry = options.open ? undefined : await openRegistry(options);
  const store = await openLogStore(options.store ?? defaultPath("logStore", dir));
  const log = await openLog({ key, store, policy, registry, bits, quota, onProblem });
  try {
    const listener = await listen(logApp({ url: log.url, api: log, onProblem }), options);
    const endpoint = `${listener.url}${new URL(log.url).pathname.replace(/\/$/, "")}`;
    const stopped = untilStopped(endpoint);
    console.log(`${registry ? "log" : "open log"} ${log.url}, listening on ${endpoint}`);
    console.log(`vkey ${formatVkey(noteKey(key.kid, "log", key.publicKey))}`);
    await stopped;
    // Auditors read tiles for the appends under way, so those are answered before listening stops.
    await log.drain();
    await listener.close();
  } finally {
    await log.close();
  }
}

function onProblem(problem: unknown): void {
  console.error(
    printable(`${messageOf(problem)}${problem instanceof SelloError ? ` [${problem.code}]` : ""}`),
  );
}
