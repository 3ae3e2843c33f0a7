import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { toHex } from "../../crypto/bytes.ts";
import { sha256Text } from "../../crypto/primitives.ts";
import { parseReference } from "../../identity/references.ts";
import type { AuthenticToken } from "../../identity/token-verifier.ts";
import { claimFile, readText, replaceFile } from "../../io/files.ts";
import { claimStoreFolder } from "../../io/store-format.ts";
import { unlessGone } from "../outbox/folder.ts";

// FORMAT             the format's version
// UNTIL-HASH.json    a token's reference, and the claims that its heartbeats need
// UNTIL-HASH.TIME    empty: some process has taken on the heartbeat that fell due at TIME

const FILE_NAME = /^((\d+)-[0-9a-f]{32})\.(json|\d+)$/;
/** Nothing else of a token is kept: not its signature, its `jti`, or whom it is for. */
const KEPT_CLAIM = /^(owner_hpke_pk|iat|nbf|exp|sello_(logs|recipients|heartbeats))$/;

/** One token's files. Times are Unix seconds. */
export interface Listing {
  until: number;
  isKept: boolean;
  taken: number[];
}

/** The tokens that an outbox's anchors have learned of. Processes share it without a lock. */
export interface AnchorFolder {
  readonly path: string;
  list(): Promise<Map<string, Listing>>;
  /** It is on disk when this resolves. */
  keep(name: string, service: string, token: AuthenticToken): Promise<void>;
  read(name: string): Promise<AuthenticToken & { service: string }>;
  /** True for one process only. */
  take(name: string, due: number): Promise<boolean>;
  release(name: string, times: readonly number[]): Promise<void>;
  drop(name: string, listing: Listing): Promise<void>;
}

/** Both forms of an ES256 token get one name, so that an agent cannot take two places with it. */
export function nameOf(service: string, references: readonly Uint8Array[], until: number): string {
  const [least] = references.map(toHex).sort();
  return `${until}-${toHex(sha256Text(`${least} ${service}`)).slice(0, 32)}`;
}

/** The folder is made with its first token, so a service that is no anchor never has one. */
export function anchorFolder(outbox: string): AnchorFolder {
  const path = join(outbox, "anchored");
  const fileOf = (name: string, ending: "json" | number): string => join(path, `${name}.${ending}`);
  const claim = (): Promise<void> => claimStoreFolder(path, { kind: "anchor", version: 1 });
  let isChecked = false;

  async function release(name: string, times: readonly number[]): Promise<void> {
    for (const time of times) await rm(fileOf(name, time), { force: true });
  }

  return {
    path,
    release,
    async list() {
      const files = (await readdir(path).catch(unlessGone)) ?? [];
      if (files.length > 0 && !isChecked) {
        await claim();
        isChecked = true;
      }
      const listings = new Map<string, Listing>();
      for (const file of files) {
        const [, name, until, ending] = FILE_NAME.exec(file) ?? [];
        if (!name) continue;
        const listing = listings.get(name) ?? { until: Number(until), isKept: false, taken: [] };
        listings.set(name, listing);
        if (ending === "json") listing.isKept = true;
        else listing.taken.push(Number(ending));
      }
      return listings;
    },
    async keep(name, service, token) {
      const claims = Object.fromEntries(Object.entries(token.claims).filter(([key]) => KEPT_CLAIM.test(key)));
      const text = JSON.stringify({ service, reference: toHex(token.reference), claims });
      await claim();
      await replaceFile(fileOf(name, "json"), `${text}\n`, 0o600);
    },
    async read(name) {
      const text = await readText(fileOf(name, "json"), { what: "anchored token" });
      const { service, reference, claims } = JSON.parse(text);
      return { service, reference: new Uint8Array(Buffer.from(parseReference(reference), "hex")), claims };
    },
    // Not synced: if a power cut loses it, one heartbeat is made twice.
    take: (name, due) => claimFile(fileOf(name, due), 0o600),
    async drop(name, { taken }) {
      await rm(fileOf(name, "json"), { force: true });
      await release(name, taken);
    },
  };
}
