import { SelloError } from "../error.ts";
import type { IndexedHash } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import type { BucketProof, BucketRecord } from "../tlog/reference-index.ts";
import type { Tile } from "../tlog/tile.ts";

// What a log says, before anyone has checked it. A log in this process implements these
// interfaces directly; `httpLog` implements them over the network.

/** Any C2SP tiled log. */
export interface TileSource {
  /** The newest checkpoint, as a signed note. */
  checkpoint(): Promise<string>;
  /** The tile's bytes, or undefined if the log does not have it. */
  tile(tile: Tile): Promise<Uint8Array | undefined>;
}

export interface LogApi extends TileSource {
  /** Resolves once the admitted envelopes are on the log's disk. */
  append(envelopes: readonly Uint8Array[], signal?: AbortSignal): Promise<AppendReply>;
  lookup(query: LookupQuery): Promise<LookupPage>;
  /** The earliest kept checkpoint that holds the leaf, or undefined if there is none. */
  checkpointCovering(index: number): Promise<string | undefined>;
  /** With `lookupPrefix`, the private lookup. A log may lack both. */
  crowd?(query: CrowdQuery): Promise<CrowdReply>;
  lookupPrefix?(query: PrefixQuery): Promise<LookupPage<PrefixHead>>;
}

/** How to reach a trusted log. The default is `httpLog`. */
export type Connect = (log: TrustedLog) => LogApi;

export interface AppendReply {
  /** One for each envelope, in order. */
  results: (Placement | Refusal)[];
  /** Covers each distinct placement, in ascending order. Null while no quorum answers, or if none was placed. */
  proof: { checkpoint: string; hashes: Uint8Array[] } | null;
}

export interface Placement {
  index: number;
  /** The integrated time, in Unix milliseconds. */
  time: number;
}

/** Why a log did not take something. `status` is HTTP's: 429 and 5xx mean "try again". */
export interface Refusal {
  status: number;
  code: string;
  message: string;
  retryAfterMs?: number;
}

/** A refusal of a whole request. */
export class LogRefusal extends SelloError implements Refusal {
  readonly status: number;
  readonly retryAfterMs?: number;

  constructor({ status, code, message, retryAfterMs }: Refusal) {
    super(code, message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }
}

export interface PageRange {
  /** Leave out the leaves before this index. */
  from?: number;
  /** On a later page: the size of the first page's checkpoint. */
  size?: number;
}

export interface LookupQuery extends PageRange {
  reference: Uint8Array;
}

export interface PrefixQuery extends PageRange {
  /** The first bits of a reference, in "0" and "1". */
  prefix: string;
}

export interface LookupPage<Head = LookupHead> {
  /** Present unless the query gave a `size`. */
  head?: Head;
  /** A run of the reference's bucket, other references included, or of the prefix's buckets. In log order. */
  records: BucketRecord[];
  /** The leaves of the records that have the reference or the prefix. */
  entries: { index: number; leaf: Uint8Array }[];
  /**
   * One inclusion proof for the entries and, with a head, the index leaf. It names the hashes
   * that it proves, so that one damaged or missing entry does not void the others.
   */
  proof: { leaves: IndexedHash[]; hashes: Uint8Array[] };
  /** The `from` of the next page, if there is one. */
  next?: number;
}

export interface IndexHead {
  /** The newest witnessed checkpoint. */
  checkpoint: string;
  /** Its last leaf. */
  indexLeaf: Uint8Array;
}

export interface LookupHead extends IndexHead {
  bucket: BucketProof;
}

export interface PrefixHead extends IndexHead {
  /** The prefix's node of the index tree, with its audit path. */
  node: { hash: Uint8Array; path: Uint8Array[] };
}

/** Asks for proof that each half of a prefix holds this many references. */
export interface CrowdQuery {
  prefix: string;
  among: number;
}

export interface CrowdReply extends IndexHead {
  /** The audit path of the index leaf. */
  path: Uint8Array[];
  /** Some that are not empty, in order. Each has all of its records, or none and then counts as one reference. */
  buckets: { bucket: number; chain: Uint8Array; records: BucketRecord[] }[];
  /** One proof for their chains, in the index tree. */
  hashes: Uint8Array[];
}

export function privateUnsupported(log: string): SelloError {
  return new SelloError(
    "private-unsupported",
    `${log} does not answer private lookups, and was sent no reference; ask its operator to upgrade it, or read it with --scan and no token`,
  );
}
