import { setTimeout } from "node:timers/promises";
import { equalBytes } from "../crypto/bytes.ts";
import { messageOf, SelloError } from "../error.ts";
import { defaultPaths } from "../io/directory.ts";
import { readBytes, readText, replaceFile } from "../io/files.ts";
import { isUrl, request } from "../io/request.ts";
import { MAX_REGISTRY_BYTES } from "../limits.ts";
import { readPublicKey } from "./key-file.ts";
import {
  EMPTY_REGISTRY,
  mergeRegistries,
  type Registry,
  type SignedRegistry,
  verifyRegistry,
} from "./registry.ts";

/** The protocol's bound on the age of a cached registry. */
export const MAX_REGISTRY_AGE_MS = 24 * 60 * 60 * 1000;
const REFRESH_MS = 60_000;
/** How long one reading may hold up callers that have a good copy to go on with. */
const PATIENCE_MS = 2000;
const MAX_SIGNATURE_BYTES = 1024;

export interface RegistryOptions {
  dir?: string;
  /** Files or URLs, each with its `.sig` beside it. */
  registry?: readonly string[];
  /** The public key files of the trust roots. Any one of them may sign any of the registries. */
  rootPub?: readonly string[];
  /** Hears of each reading that fails while an earlier copy is held. */
  onFailure?: (failure: unknown) => void;
}

export interface RegistrySource {
  /**
   * The registry, read again if it was last tried more than `maxAgeMs` ago (a minute by default).
   * If that fails, the last good copy serves until it is 24 hours old, and then this throws. It also
   * serves while a reading hangs, except that a `maxAgeMs` of 0 always waits for the outcome.
   */
  current(maxAgeMs?: number): Promise<Registry>;
}

interface Copy {
  registry: Registry;
  readAt: number;
}

/** Reads, verifies and merges the registries now. */
export async function loadRegistry(options: RegistryOptions = {}): Promise<Registry> {
  return (await openRegistry(options)).current();
}

/** For a process that keeps running. It fails at once if the first reading does. */
export async function openRegistry({
  dir,
  registry,
  rootPub,
  onFailure,
}: RegistryOptions = {}): Promise<RegistrySource> {
  const rootFiles = rootPub ?? defaultPaths("rootPub", dir);
  const roots = await Promise.all(
    rootFiles.map(async (path) => (await readPublicKey(path, "root")).publicKey),
  );
  const readers = (registry ?? defaultPaths("registry", dir)).map((location) => reader(location, roots));
  const copies: (Copy | undefined)[] = readers.map(() => undefined);
  let held: Copy | undefined;
  let failure: unknown;
  let triedAt = 0;
  let reading: { done: Promise<void>; late: Promise<void> } | undefined;

  async function read(): Promise<void> {
    failure = undefined;
    // Each keeps its own last good copy, so one that is down does not hold up another's news.
    for (const [i, result] of (await Promise.allSettled(readers.map((next) => next()))).entries()) {
      if (result.status === "fulfilled") copies[i] = result.value;
      else failure ??= result.reason;
    }
    if (copies.every((copy) => copy !== undefined)) {
      const registries = copies.map((copy) => copy.registry);
      // Registries bear no date, so an old one that is served again must not undo a revocation.
      const remembered = revocationsOf(held?.registry ?? EMPTY_REGISTRY);
      try {
        held = {
          registry: mergeRegistries([...registries, remembered]),
          readAt: Math.min(...copies.map((copy) => copy.readAt)),
        };
      } catch (conflict) {
        failure = conflict;
        // While the roots disagree about a key, their revocations still count.
        if (held) held.registry = mergeRegistries([held.registry, ...registries.map(revocationsOf)]);
      }
    }
    triedAt = Date.now();
    reading = undefined;
    if (failure && held) onFailure?.(failure);
  }

  function hasGoodCopy(): boolean {
    return held !== undefined && Date.now() - held.readAt <= MAX_REGISTRY_AGE_MS;
  }

  async function current(maxAgeMs = REFRESH_MS): Promise<Registry> {
    if (Math.abs(Date.now() - triedAt) >= maxAgeMs) {
      reading ??= { done: read(), late: setTimeout(PATIENCE_MS, undefined, { ref: false }) };
      await (maxAgeMs > 0 && hasGoodCopy() ? Promise.race([reading.done, reading.late]) : reading.done);
    }
    if (!held) throw failure;
    if (hasGoodCopy()) return held.registry;
    const cause = failure ? messageOf(failure) : "a cache keeps serving an old copy";
    throw new SelloError("registry-stale", `the newest copy of the registry is over 24 hours old: ${cause}`);
  }

  await current();
  return { current };
}

export async function readSignedRegistry(path: string): Promise<SignedRegistry> {
  return {
    bytes: await readRegistryBytes(path),
    signature: await readText(`${path}.sig`, {
      what: "registry signature",
      advice: 'get it with the registry from its keeper, who makes it with "sello registry sign"',
      maxBytes: MAX_SIGNATURE_BYTES,
    }),
  };
}

export function readRegistryBytes(path: string): Promise<Uint8Array> {
  return readBytes(path, {
    what: "registry",
    advice: 'get it from its keeper, or keep your own with "sello registry add"',
    maxBytes: MAX_REGISTRY_BYTES,
  });
}

/** A reader that comes between the two writes sees a bad signature, and keeps its last good copy. */
export async function writeSignedRegistry(path: string, { bytes, signature }: SignedRegistry): Promise<void> {
  await replaceFile(path, bytes);
  await replaceFile(`${path}.sig`, signature);
}

function revocationsOf({ revoked }: Registry): Registry {
  return { ...EMPTY_REGISTRY, revoked };
}

/** Reads one registry on each call, and checks it again only when its bytes have changed. */
function reader(location: string, roots: readonly Uint8Array[]): () => Promise<Copy> {
  let last: { bytes: Uint8Array; registry: Registry } | undefined;
  return async () => {
    const { ageMs, ...signed } = isUrl(location)
      ? await download(location)
      : { ...(await readSignedRegistry(location)), ageMs: 0 };
    if (!last || !equalBytes(last.bytes, signed.bytes)) {
      last = { bytes: signed.bytes, registry: verifyRegistry(signed, roots, location) };
    }
    return { registry: last.registry, readAt: Date.now() - ageMs };
  };
}

async function download(url: string): Promise<SignedRegistry & { ageMs: number }> {
  const get = async (from: string, maxBytes: number): ReturnType<typeof request> => {
    const reply = await request(from, { maxBytes, headers: { "cache-control": "no-cache" } });
    if (reply.status !== 200) throw new SelloError("unreachable", `${from} answered ${reply.status}`);
    return reply;
  };
  const [file, signature] = await Promise.all([
    get(url, MAX_REGISTRY_BYTES),
    get(`${url}.sig`, MAX_SIGNATURE_BYTES),
  ]);
  // The time that a copy has spent in a cache on the way counts toward its age.
  const ageMs = Math.max(0, Number(file.headers.get("age")) || 0) * 1000;
  return { bytes: file.body, signature: new TextDecoder().decode(signature.body), ageMs };
}
