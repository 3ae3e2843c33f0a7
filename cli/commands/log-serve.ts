import { type Command, Option } from "commander";
import { logApp } from "../../log-server/app.ts";
import { createCapacity } from "../../log-server/capacity.ts";
import { openLog } from "../../log-server/log.ts";
import { createLogMetrics } from "../../log-server/metrics.ts";
import { DEFAULT_QUOTA } from "../../log-server/quota.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { SelloError } from "../../src/error.ts";
import { readSigningKey } from "../../src/identity/key-file.ts";
import { openRegistry, type RegistryOptions } from "../../src/identity/registry-source.ts";
import { defaultPath, PATHS } from "../../src/io/directory.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { DEFAULT_INDEX_BITS, MAX_INDEX_BITS, MIN_INDEX_BITS } from "../../src/tlog/leaf.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { dirOption, examples, integerFrom, pathOption, registryOptions, storeOption } from "../options.ts";
import { addServerOptions, prepareServer, type ServerOptions } from "../server.ts";

/** Well within the minute after which an append would have to wait for a reading. */
const REGISTRY_REFRESH_MS = 20_000;

interface Options extends RegistryOptions, ServerOptions {
  logKey?: string;
  store?: string;
  policy?: string;
  open?: boolean;
  bits?: number;
  quota: number;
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
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello log serve --policy log.policy --registry registry.json --root-pub root.pub.json",
        "sello log serve --open --store /var/lib/sello/log --port 8080",
      ),
    )
    .action(serve);
  addServerOptions(command, 7300, "SELLO_LOG");
}

async function serve(options: Options, command: Command): Promise<void> {
  const { dir, bits, quota, open } = options;
  // A stray variable must never turn a log that checks signatures into one that does not.
  const hasRegistry = options.registry || options.rootPub || process.env[PATHS.registry.variable];
  if (open && hasRegistry && command.getOptionValueSource("open") === "env")
    throw new SelloError("usage", "SELLO_LOG_OPEN is set, but a registry is given too; drop one of them");
  const { events, run } = await prepareServer(options);
  const onProblem = events.problem;
  const key = await readSigningKey(options.logKey ?? defaultPath("logKey", dir), "log");
  const policy = await readPolicy(options.policy ?? defaultPath("policy", dir));
  const registry = open ? undefined : await openRegistry({ ...options, onFailure: onProblem });
  const store = await openLogStore(options.store ?? defaultPath("logStore", dir));
  const log = await openLog({ key, store, policy, registry, bits, quota, onProblem });
  const reload = async (): Promise<void> => void (await registry?.current(0));
  const refreshing = setInterval(() => reload().catch(onProblem), REGISTRY_REFRESH_MS);
  const capacity = createCapacity();
  const traffic = createLogMetrics(log, capacity);
  try {
    await run({
      app: logApp({ url: log.url, api: log, onProblem, capacity, traffic }),
      title: `${registry ? "log" : "open log"} ${log.url}`,
      vkey: formatVkey(noteKey(key.kid, "log", key.publicKey)),
      path: new URL(log.url).pathname.replace(/\/$/, ""),
      checkReady: log.checkReady,
      metrics: traffic.text,
      reload,
      // Auditors read tiles for the appends under way, so those are answered before listening stops.
      drain: log.drain,
    });
  } finally {
    clearInterval(refreshing);
    await log.close();
  }
}
