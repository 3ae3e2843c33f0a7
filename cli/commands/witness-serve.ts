import type { Command } from "commander";
import { witnessApp } from "../../log-server/witness/app.ts";
import { openWitnessStore } from "../../log-server/witness/open-store.ts";
import { createWitness } from "../../log-server/witness/witness.ts";
import { httpLog } from "../../src/client/http-log.ts";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { counted } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { readSigningKey } from "../../src/identity/key-file.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import type { Quorum } from "../../src/tlog/quorum.ts";
import { dirOption, examples, pathOption, storeOption } from "../options.ts";
import { addServerOptions, prepareServer, type ServerOptions } from "../server.ts";

interface Options extends ServerOptions {
  dir?: string;
  witnessKey?: string;
  store?: string;
  policy?: string;
  audit?: boolean;
}

export function define(command: Command): void {
  command
    .option(
      "--audit",
      "replay each log's new leaves before cosigning; needs a key that is used for nothing else",
    )
    .addOption(pathOption("witnessKey", "the witness's private key"))
    .addOption(storeOption("witnessStore", "where it remembers what it cosigned"))
    .addOption(pathOption("policy", "the logs that it serves, and their endpoints"))
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello witness serve --policy logs.policy",
        "sello witness serve --audit --witness-key auditor.key.json --store auditor-store",
      ),
    )
    .action(serve);
  addServerOptions(command, 7380, "SELLO_WITNESS");
}

async function serve({ dir, audit, ...options }: Options): Promise<void> {
  const { events, run } = await prepareServer(options);
  const key = await readSigningKey(options.witnessKey ?? defaultPath("witnessKey", dir), "witness");
  const vkey = formatVkey(noteKey(key.kid, "witness", key.publicKey));
  const policyPath = options.policy ?? defaultPath("policy", dir);
  const { logs, auditors } = await readPolicy(policyPath);
  if (logs.length === 0)
    throw new SelloError("policy-invalid", `${policyPath} has no "log" line, so there is nothing to witness`);
  if (!audit && auditors && holds(auditors, key.publicKey))
    throw new SelloError("usage", `${policyPath} lists this key among the auditors; add --audit`);

  const store = await openWitnessStore(options.store ?? defaultPath("witnessStore", dir));
  const witness = createWitness({
    key,
    logs,
    store,
    audit: audit ? httpLog : undefined,
    onRefusal: ({ url }, { code, message }) =>
      events.problem(new SelloError(code, `not cosigning ${url}: ${message}`)),
  });
  try {
    await witness.ready;
    const title = `${audit ? "auditing witness" : "witness"} of ${counted(logs.length, "log")}`;
    const checkReady = async (): Promise<void> => void (await store.get("identity"));
    await run({ app: witnessApp(witness), title, vkey, checkReady });
  } finally {
    await witness.close();
    await store.close();
  }
}

function holds(quorum: Quorum, publicKey: Uint8Array): boolean {
  return "key" in quorum
    ? equalBytes(quorum.key.publicKey, publicKey)
    : quorum.members.some((member) => holds(member, publicKey));
}
