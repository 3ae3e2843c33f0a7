import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Command, Option } from "commander";
import { type AuditFinding, type AuditOptions, type AuditReport, openAudit } from "../../src/client/audit.ts";
import { openAuditStore } from "../../src/client/audit-store.ts";
import { folderLog } from "../../src/client/folder-log.ts";
import { httpLog } from "../../src/client/http-log.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { ifSignedBy, type SignedReceipt } from "../../src/client/signed-receipts.ts";
import { counted } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { readPublicKey } from "../../src/identity/key-file.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { readText } from "../../src/io/files.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { isUrl } from "../../src/io/request.ts";
import { checkFreshness } from "../../src/owner/history.ts";
import { logUrlOf } from "../../src/receipt/log-url.ts";
import { verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { requireSafeEndpoint } from "../../src/tlog/endpoint.ts";
import type { TreeHead } from "../../src/tlog/merkle.ts";
import { parseVkey } from "../../src/tlog/note-key.ts";
import type { ReplayedReceipt } from "../../src/tlog/replay.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { auditExitCode, auditJson, auditText, signedReceiptText } from "../audit-report.ts";
import { EXIT } from "../exit.ts";
import { keepHeapSmall } from "../memory.ts";
import { dirOption, examples, pathOption } from "../options.ts";
import { progressBar } from "../progress.ts";
import { untilStopped } from "../serving.ts";

const POLL_MS = 1000;

interface Options {
  dir?: string;
  policy?: string;
  vkey?: string;
  auditStore?: string;
  servicePub?: string;
  final?: string;
  follow?: boolean;
  treeOnly?: boolean;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .argument("[log]", "the log's URL, or a mirror's, or a folder of tiles (default: the policy's only log)")
    .addOption(pathOption("policy", "the log's public key, endpoint and quorum"))
    .addOption(
      new Option("--vkey <vkey>", "the log's verifier key, in place of a policy").conflicts("policy"),
    )
    .option("--service-pub <path>", "a service's public key: list every receipt that it signed")
    .option(
      "--final <path>",
      "the last checkpoint of a retired log or an old export, which is then not stale",
    )
    .option("--follow", "keep auditing as the log grows")
    .addOption(
      new Option("--tree-only", "verify only the tree, of any C2SP tiled log").conflicts([
        "servicePub",
        "follow",
      ]),
    )
    .option("--json", "print each report as one line of JSON")
    .addOption(pathOption("auditStore", "the folder in which progress is kept"))
    .addOption(dirOption())
    .addHelpText("after", "\nExits 3 on a bad leaf or a fork, and 4 if the log could not be checked.")
    .addHelpText(
      "after",
      examples(
        "sello log audit",
        "sello log audit https://log.example/api --policy log.policy --follow",
        "sello log audit --service-pub service.pub.json",
      ),
    )
    .action(run);
}

async function run(location: string | undefined, options: Options): Promise<void> {
  keepHeapSmall();
  const { follow, json, treeOnly } = options;
  const { log, source, place } = await findLog(location, options);
  const service =
    options.servicePub === undefined ? undefined : await readPublicKey(options.servicePub, "service");
  const final =
    options.final === undefined
      ? undefined
      : verifyCheckpoint(await readText(options.final, { what: "final checkpoint" }), log.key);
  const store = await openAuditStore(
    options.auditStore ?? defaultPath("auditStore", options.dir),
    log.key,
    place,
  );
  const progress = progressBar("leaves");
  const stop = new AbortController();

  const listed: SignedReceipt[] = [];
  const counts = { signed: 0, unreadable: 0 };
  function list(receipt: ReplayedReceipt, publicKey: Uint8Array): void {
    const signed = ifSignedBy(receipt, publicKey);
    if (!signed) return;
    counts[signed === "unreadable" ? signed : "signed"]++;
    if (signed === "unreadable") return;
    progress.clear();
    if (json) listed.push(signed);
    else console.log(signedReceiptText(signed));
  }

  const audit = await openAudit({
    source,
    log,
    store,
    treeOnly,
    signal: stop.signal,
    onProgress: progress.update,
    onReceipt: service && ((receipt) => list(receipt, service.publicKey)),
  });
  if (follow) untilStopped(logUrlOf(log.key.name)).then(() => stop.abort());
  let shown: string | undefined;
  do {
    const askedAt = Date.now();
    const report = await audit.pass().finally(progress.clear);
    // Other tiled logs make no promise to be cosigned while they are idle.
    if (!treeOnly) report.findings.push(...staleness(report, log, askedAt, final));
    if (counts.unreadable > 0) {
      const message = `this version cannot read ${counted(counts.unreadable, "receipt")}, which the key may have signed`;
      report.findings.push({ code: "receipts-unreadable", message, proven: false });
    }
    const news = [report.checkpoint?.size, report.audited, ...report.findings.map(({ code }) => code)].join();
    if (news !== shown)
      console.log(
        json ? auditJson(report, service && listed.splice(0)) : auditText(report, service && counts.signed),
      );
    shown = news;
    process.exitCode = auditExitCode(report);
    // What could not be checked may pass; a proven fault never does.
    if (!follow || (process.exitCode !== EXIT.ok && process.exitCode !== EXIT.cannotCheck)) break;
    await setTimeout(POLL_MS, undefined, { signal: stop.signal }).catch(() => {});
  } while (!stop.signal.aborted);
  await audit.close();
}

/** A log that shows an auditor only an old checkpoint hides every leaf since. */
function staleness(
  { checkpoint, witnessed }: AuditReport,
  log: AuditOptions["log"],
  askedAt: number,
  final?: TreeHead,
): AuditFinding[] {
  if (!checkpoint || !witnessed || !("quorum" in log)) return [];
  const found = checkFreshness(verifyWitnessedCheckpoint(checkpoint.note, log), log, askedAt, final);
  if (!found) return [];
  const advice =
    found.code === "checkpoint-stale" ? ". If it is meant to end there, give its checkpoint as --final" : "";
  return [{ code: found.code, message: found.message + advice, proven: false }];
}

async function findLog(
  location: string | undefined,
  options: Options,
): Promise<Pick<AuditOptions, "log"> & Place> {
  if (options.vkey !== undefined) {
    const key = parseVkey(options.vkey.trim());
    if (key.role !== "log") throw new SelloError("usage", "--vkey is a witness's key; give the log's");
    return { log: { key }, ...(await placeAt(location ?? logUrlOf(key.name))) };
  }
  const path = options.policy ?? defaultPath("policy", options.dir);
  const { logs } = await readPolicy(path);
  const choices = `${path} lists ${logs.map(({ url }) => url).join(", ") || "no log"}`;
  if (location === undefined) {
    const [log, ...others] = logs;
    if (!log || others.length > 0) throw new SelloError("usage", `name the log to audit; ${choices}`);
    return { log, ...(await placeAt(log.endpoint)) };
  }
  // A log that is asked by name must answer as itself, and not as another in the policy.
  const named =
    isUrl(location) && logs.find((log) => [log.url, log.endpoint].map(prefixOf).includes(prefixOf(location)));
  if (named) return { log: named, ...(await placeAt(named.endpoint)) };
  const { source, place } = await placeAt(location);
  const note = logs.length > 1 ? await source.checkpoint().catch(unreachable) : undefined;
  const log = logs.find(({ key }) => note === undefined || note.startsWith(`${key.name}\n`));
  if (!log)
    throw new SelloError(
      "log-unknown",
      `${location} is not a log in the policy; give its --vkey. ${choices}`,
    );
  return { log, source, place };
}

interface Place {
  source: TileSource;
  /** The URL or the folder, in one spelling. */
  place: string;
}

async function placeAt(location: string): Promise<Place> {
  if (isUrl(location))
    return { source: httpLog({ endpoint: prefixOf(location) }), place: prefixOf(location) };
  const folder = folderLog(location);
  // A mistyped folder is the user's to mend, and is not a log that could not be checked.
  await folder.checkpoint();
  return { source: folder, place: resolve(location) };
}

function prefixOf(url: string): string {
  const { origin, pathname } = requireSafeEndpoint(url);
  return origin + pathname.replace(/\/$/, "");
}

function unreachable(cause: Error): never {
  throw new SelloError("unreachable", cause.message, { cause });
}
