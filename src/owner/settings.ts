import { httpLog } from "../client/http-log.ts";
import type { Connect } from "../client/log-api.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { SelloError } from "../error.ts";
import { readOwnerKey } from "../identity/key-file.ts";
import type { Registry } from "../identity/registry.ts";
import { openRegistry, type RegistrySource } from "../identity/registry-source.ts";
import { defaultPath, defaultPaths } from "../io/directory.ts";
import { readText } from "../io/files.ts";
import { readPolicy } from "../io/policy-file.ts";
import { parseCheckpoint, type SignedCheckpoint, verifyCheckpoint } from "../tlog/checkpoint.ts";
import { parseNote } from "../tlog/note.ts";
import type { Policy, TrustedLog } from "../tlog/policy.ts";
import { type OwnerMemory, transientMemory } from "./memory.ts";
import type { LogSource } from "./visit.ts";

/** Each is a path or the thing itself. One left out comes from its SELLO_* variable, else from the directory. */
export interface OwnerOptions {
  dir?: string;
  /** The private keys. Each is tried in turn, so old ones keep working after a rotation. */
  ownerKey?: readonly (string | KeyPair)[];
  /** Files or URLs of signed registries, or a registry that is already verified. */
  registry?: readonly string[] | Registry;
  /** The public key files of the trust roots. */
  rootPub?: readonly string[];
  policy?: string | Policy;
  /** Files that hold the final checkpoints of retired logs. */
  final?: readonly string[];
  /** Where verified progress is kept. With `false`, only checkpoints and revocations are, until the owner closes. */
  ownerStore?: string | false;
  connect?: Connect;
  now?: () => number;
  /** How long `follow` rests between polls. A second by default. */
  pollMs?: number;
}

export function readOwnerKeys({ dir, ownerKey }: OwnerOptions): Promise<KeyPair[]> {
  const keys = ownerKey ?? defaultPaths("ownerKey", dir);
  return Promise.all(keys.map((key) => (typeof key === "string" ? readOwnerKey(key) : key)));
}

export async function openOwnerRegistry({ dir, registry, rootPub }: OwnerOptions): Promise<RegistrySource> {
  return registry && "signers" in registry
    ? { current: async () => registry }
    : openRegistry({ dir, registry, rootPub });
}

export async function readOwnerPolicy({
  dir,
  policy = defaultPath("policy", dir),
}: OwnerOptions): Promise<Policy> {
  return typeof policy === "string" ? readPolicy(policy) : policy;
}

export async function readLogSources(options: OwnerOptions): Promise<LogSource[]> {
  const { final = [], connect = httpLog } = options;
  const policy = await readOwnerPolicy(options);
  if (policy.logs.length === 0) throw new SelloError("policy-invalid", 'the policy has no "log" line');
  const finals = await Promise.all(final.map((path) => readFinal(path, policy)));
  return policy.logs.map((log) => ({
    log,
    api: connect(log),
    final: finals.find(({ origin }) => origin === log.key.name),
  }));
}

export async function openMemory({
  dir,
  ownerStore = defaultPath("ownerStore", dir),
}: OwnerOptions): Promise<OwnerMemory> {
  return ownerStore === false ? transientMemory() : (await import("./store.ts")).openOwnerStore(ownerStore);
}

/** The policy's log whose checkpoint this claims to be. */
export function logOfCheckpoint(note: string, policy: Policy): TrustedLog {
  const { origin } = parseCheckpoint(parseNote(note).text);
  const log = policy.logs.find(({ key }) => key.name === origin);
  if (!log)
    throw new SelloError(
      "log-untrusted",
      `the checkpoint is of ${origin.slice(0, 200)}, which is not in the policy`,
    );
  return log;
}

async function readFinal(path: string, policy: Policy): Promise<SignedCheckpoint> {
  const note = await readText(path, { what: "final checkpoint" });
  return verifyCheckpoint(note, logOfCheckpoint(note, policy).key);
}
