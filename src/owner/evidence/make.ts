import { readTile, tileHashReader } from "../../client/tile-reader.ts";
import { expected, SelloError } from "../../error.ts";
import { resolveSigner } from "../../identity/registry.ts";
import { decrypt } from "../../receipt/seal.ts";
import { verifyCheckpoint } from "../../tlog/checkpoint.ts";
import { type HashReader, proveInclusion } from "../../tlog/merkle.ts";
import { TILE_WIDTH, tileAt } from "../../tlog/tile.ts";
import { verifyWitnessedCheckpoint } from "../../tlog/witnessed.ts";
import { checkPlacement, type Trust } from "../check-receipt.ts";
import { groupBy } from "../group-by.ts";
import {
  type OwnerOptions,
  openOwnerRegistry,
  readLogSources,
  readOwnerKeys,
  readOwnerPolicy,
} from "../settings.ts";
import type { LogSource } from "../visit.ts";
import {
  checkReceiptCount,
  type Exhibit,
  encodeEvidence,
  type Inclusion,
  type Place,
  placeName,
} from "./format.ts";
import { withRememberedRevocations } from "./revocations.ts";
import { verifyEvidence } from "./verify.ts";

/** For whoever offers evidence beside a lookup: making it would undo a private one. */
export function requireNotPrivate(hideAmong: number | undefined): void {
  if (hideAmong === undefined) return;
  const message =
    "evidence cannot be made with --private: it asks the log for each receipt's proof, which shows whose they are; leave the option out to accept that";
  throw new SelloError("usage", message);
}

/**
 * One self-contained file that proves these receipts to anyone, and opens no others. It holds no key
 * and no token. It throws unless every receipt in it verifies under the owner's registry and policy.
 *
 * @example
 * await writeFile("refund.evidence.json", await makeEvidence({}, event.receipts));
 */
export async function makeEvidence(
  options: OwnerOptions,
  receipts: readonly Place[],
): Promise<Uint8Array<ArrayBuffer>> {
  const places = [...new Map(receipts.map((place) => [placeName(place), place])).values()];
  if (places.length === 0)
    throw new SelloError("usage", "no receipt was chosen, so there is no evidence to make");
  checkReceiptCount(places.length);
  const policy = await readOwnerPolicy(options);
  const sources = await readLogSources({ ...options, policy });
  const registry = await withRememberedRevocations(
    await (await openOwnerRegistry(options)).current(),
    options,
  );
  const trust = { registry, ownerKeys: await readOwnerKeys(options) };

  const notes = new Map<string, number>();
  const exhibits: Exhibit[] = [];
  for (const group of groupBy(places, ({ log }) => log)) {
    const source = sources.find(({ log }) => log.url === group[0].log);
    if (!source) {
      const known = sources.map(({ log }) => log.url).join(", ");
      throw new SelloError(
        "log-untrusted",
        `the log ${group[0].log} is not in the policy, which has ${known}`,
      );
    }
    const indexes = group.map(({ index }) => index).sort((a, b) => a - b);
    exhibits.push(...(await gather(source, indexes, trust, notes)));
  }

  const file = encodeEvidence({ checkpoints: [...notes.keys()], receipts: exhibits });
  for (const { checks, ...place } of (await verifyEvidence(file, { registry, policy })).receipts) {
    const failed = checks.find(({ code }) => code);
    if (failed?.code) throw unusable(place, new SelloError(failed.code, failed.message));
  }
  return file;
}

/** Reads from the tiles, so that no token is needed. Nothing is believed until the whole file has verified. */
async function gather(
  { log, api }: LogSource,
  indexes: readonly number[],
  trust: Trust,
  notes: Map<string, number>,
): Promise<Exhibit[]> {
  const newest = verifyWitnessedCheckpoint(await api.checkpoint(), log);
  const read = remembering(tileHashReader(api, newest.size));
  const prove = async (index: number, { note, size }: { note: string; size: number }): Promise<Inclusion> => {
    if (!notes.has(note)) notes.set(note, notes.size);
    return { checkpoint: notes.get(note) as number, hashes: await proveInclusion([index], size, read) };
  };
  const exhibits: Exhibit[] = [];
  let kept: { note: string; size: number } | undefined;
  for (const bundle of groupBy(indexes, (index) => String(Math.floor(index / TILE_WIDTH)))) {
    const past = bundle.find((index) => !Number.isInteger(index) || index < 0 || index >= newest.size);
    if (past !== undefined)
      throw new SelloError(
        "entry-missing",
        `${log.url} has no entry ${past}; its last is ${newest.size - 1}`,
      );
    const leaves = await readTile(api, tileAt("entries", Math.floor(bundle[0] / TILE_WIDTH), newest.size));
    for (const index of bundle) {
      if (!kept || kept.size <= index) {
        const note = await api.checkpointCovering(index);
        kept = note === undefined ? undefined : verifyCheckpoint(note, log.key);
      }
      const place = { log: log.url, index };
      const leaf = (leaves[index % TILE_WIDTH] as Uint8Array).slice();
      const secret = await secretOf(place, leaf, trust).catch((thrown) => {
        throw unusable(place, expected(thrown));
      });
      // A log keeps about one checkpoint a minute, so the first that it kept of a new entry may be past `newest`.
      const first = kept && kept.size > newest.size ? newest : kept;
      const earliest = first && first.size > index ? await prove(index, first) : undefined;
      exhibits.push({ ...place, leaf, secret, latest: await prove(index, newest), earliest });
    }
  }
  return exhibits;
}

/** Neighbours' proofs share most of their nodes, and each costs up to 127 hashes to work out from its tile. */
function remembering(read: HashReader): HashReader {
  const known = new Map<string, Promise<Uint8Array[]>>();
  return async (nodes) => {
    const hashes = nodes.map((node) => {
      const name = `${node.level} ${node.index}`;
      const hash = known.get(name) ?? read([node]);
      known.set(name, hash);
      return hash;
    });
    return (await Promise.all(hashes)).flat();
  };
}

async function secretOf(
  { log, index }: Place,
  leaf: Uint8Array,
  { registry, ownerKeys }: Trust,
): Promise<Uint8Array> {
  const { envelope, kid } = checkPlacement({ index, leaf, included: true }, log);
  return (await decrypt(envelope, resolveSigner(registry, kid), ownerKeys)).secret.sharedSecret;
}

function unusable(place: Place, { code, message }: SelloError): SelloError {
  return new SelloError(code, `${placeName(place)} cannot be evidence: ${message}`);
}
