import { existsSync } from "node:fs";
import type { Connect } from "../client/log-api.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { openRegistry, type RegistrySource } from "../identity/registry-source.ts";
import type { Issuer } from "../identity/token-verifier.ts";
import { defaultPath, defaultPaths, PATHS } from "../io/directory.ts";
import { readPolicy } from "../io/policy-file.ts";
import type { Policy } from "../tlog/policy.ts";

/** Whatever is left out comes from its `SELLO_*` variable, else from its file in `dir`. */
export interface NotaryOptions {
  /** `SELLO_DIR`, or `.sello`. */
  dir?: string;
  /** The service's identifier. `SELLO_SERVICE`, else the key file's `service`, else what the registry says. */
  service?: string;
  /** The private key, or its file. A file that is replaced is taken up within seconds. */
  serviceKey?: string | SigningKey;
  /** Whose tokens are accepted. `SELLO_ISSUER_PUB` lists files and JWKS URLs. */
  issuers?: readonly Issuer[];
  /** What a token's `aud` must name, if it has one. `SELLO_AUDIENCE`, else the service's identifier. */
  audience?: string | readonly string[];
  /** Lets a valid token with no `owner_hpke_pk` through, with no receipt. */
  allowTokensWithoutOwnerKey?: boolean;
  /** The trusted logs and witnesses, or their file. */
  policy?: string | Policy;
  /** How to reach a log, in place of HTTP. */
  connect?: Connect;
  /** Signed registries, as files or URLs, against which the service's key is checked. */
  registry?: readonly string[];
  /** The public key files of the registries' trust roots. */
  rootPub?: readonly string[];
  /** The outbox's folder. Processes on one machine may share it. */
  outbox?: string;
  /** How much may wait for one log before calls are refused. 64 MiB, which is about 100,000 receipts. */
  maxPendingBytes?: number;
  /** What it takes on as an anchor, where each token counts for at least one. 6,000; with 0 it anchors none. */
  maxHeartbeatsPerMinute?: number;
  /** Holds each answer until its receipt is witnessed, or for this long. */
  waitForProofMs?: number;
  /** Told of problems in the background. By default each kind gets a line on stderr, once a minute at most. */
  onError?(error: SelloError): void;
}

/** A policy under which receipts can be proven. */
export async function publishingPolicy({
  policy,
  dir,
}: Pick<NotaryOptions, "policy" | "dir">): Promise<Policy> {
  const source = policy ?? defaultPath("policy", dir);
  const read = typeof source === "string" ? await readPolicy(source) : source;
  const name = typeof source === "string" ? source : "the policy";
  if (read.logs.length === 0) throw new SelloError("policy-invalid", `${name} names no log`);
  if (read.logs.every(({ quorum }) => quorum)) return read;
  throw new SelloError(
    "policy-invalid",
    `${name} says "quorum none", but a receipt counts only once it is witnessed; name a quorum`,
  );
}

/** The registry, if one is configured, or lies in the directory with its root. */
export async function registryIfAny(options: NotaryOptions): Promise<RegistrySource | undefined> {
  const { dir, registry, rootPub, policy } = options;
  const isConfigured = registry ? registry.length > 0 : Boolean(process.env[PATHS.registry.variable]);
  const files = [...defaultPaths("registry", dir), ...(rootPub ?? defaultPaths("rootPub", dir))];
  // The directory's registry is that of the directory's logs, and says nothing of a log made in memory.
  const isPresent = !registry && typeof policy !== "object" && files.every((path) => existsSync(path));
  return isConfigured || isPresent ? openRegistry({ dir, registry, rootPub }) : undefined;
}

export function issuersOf({ issuers, dir }: NotaryOptions): readonly Issuer[] {
  return issuers ?? defaultPaths("issuerPub", dir).map((keys) => ({ keys }));
}

export function audiencesOf({ audience }: NotaryOptions, service: string): string[] {
  const listed = (process.env.SELLO_AUDIENCE?.trim() || undefined)?.split(",").map((name) => name.trim());
  return [audience ?? listed ?? service].flat();
}
