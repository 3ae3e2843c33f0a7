import { joinBytes, readU64, toHex, u64, utf8 } from "../crypto/bytes.ts";
import { sha256Text } from "../crypto/primitives.ts";
import type { Registry } from "../identity/registry.ts";
import { Replay } from "../tlog/replay.ts";
import type { InspectionKeys } from "./inspect.ts";

const MAX_UNKNOWN_KIDS = 1000;
/** Stands for all the unknown kids past that many. No real kid is empty. */
export const FURTHER_KIDS = "";
const UNKNOWN = "unknown";
/** Raise it when this software learns to open receipts that it used to pass over. */
const READER = 2;

interface Kid {
  /** What the registry said of it. */
  standing: string;
  /** Counted only for one that the registry lacks. */
  entries: number;
}

/**
 * How far a scan got, and on what grounds it passed entries over. If the grounds change, by a new
 * owner key, a new `READER` or news of a `kid` that it met, the scan must begin again or entries would stay hidden.
 */
export class ScanState {
  replay = new Replay();
  #kids = new Map<string, Kid>();
  #unknown = 0;
  readonly #registry: Registry;
  readonly #ownerKeys: string[];

  /** Goes on from `saved`, if its grounds still hold. */
  constructor({ registry, ownerKeys }: InspectionKeys, saved?: Uint8Array) {
    this.#registry = registry;
    this.#ownerKeys = ownerKeys.map(({ publicKey }) => toHex(publicKey));
    if (!saved) return;
    const end = 8 + readU64(saved, 0);
    const grounds: { reader?: number; ownerKeys: string[]; kids: [string, Kid][] } = JSON.parse(
      new TextDecoder().decode(saved.subarray(8, end)),
    );
    const replay =
      grounds.reader === READER &&
      this.#ownerKeys.every((key) => grounds.ownerKeys.includes(key)) &&
      grounds.kids.every(([kid, { standing }]) => standing === this.#standingOf(kid)) &&
      Replay.restore(saved.subarray(end));
    if (!replay) return;
    this.replay = replay;
    this.#kids = new Map(grounds.kids);
    this.#unknown = this.unknownKids().length;
  }

  /** `u64 length ‖ the grounds, in JSON ‖ the replay's snapshot`. */
  encode(): Uint8Array {
    const grounds = utf8(
      JSON.stringify({ reader: READER, ownerKeys: this.#ownerKeys, kids: [...this.#kids] }),
    );
    return joinBytes([u64(grounds.length), grounds, this.replay.snapshot()]);
  }

  /** Notes that an entry's fate hung on this kid. */
  meet(kid: string): void {
    const isKnown = this.#registry.signers.has(kid);
    const name = isKnown || this.#kids.has(kid) || this.#unknown < MAX_UNKNOWN_KIDS ? kid : FURTHER_KIDS;
    let met = this.#kids.get(name);
    if (!met) {
      met = { standing: this.#standingOf(name), entries: 0 };
      this.#kids.set(name, met);
      if (!isKnown) this.#unknown++;
    }
    if (!isKnown) met.entries++;
  }

  unknownKids(): { kid: string; entries: number }[] {
    return [...this.#kids]
      .filter(([, { entries }]) => entries > 0)
      .map(([kid, { entries }]) => ({ kid, entries }));
  }

  #standingOf(kid: string): string {
    const { signers, revoked } = this.#registry;
    if (kid === FURTHER_KIDS) return toHex(sha256Text([...signers.keys()].sort().join()));
    const signer = signers.get(kid);
    return signer ? `${toHex(signer.publicKey)} ${revoked.get(kid) ?? "never"} ${signer.service}` : UNKNOWN;
  }
}
