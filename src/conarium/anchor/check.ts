import { counted } from "../../display.ts";
import { expected } from "../../error.ts";
import { isObject } from "../../json.ts";
import { ConariumError } from "../failure.ts";
import type { Receipt } from "../receipt.ts";
import { esploraBlocks } from "./blocks.ts";
import { invalidAnchor, judgeProof, located, openRow, type Standing } from "./judge.ts";
import {
  ANCHOR_LOG,
  type AnchorRow,
  damageOf,
  noRowFor,
  readSidecar,
  type Sidecar,
  sidecarOf,
} from "./sidecar.ts";

export interface AnchorCheckOptions {
  /** `--anchors`: the sidecar of the whole chain. By default each file has its own, `<file>.anchors.jsonl`. */
  anchors?: string;
  /** `--block-source`: Esplora servers, which must all agree. By default, blockstream.info. */
  blockSource?: readonly string[];
  /** `--require-head-anchor`. */
  requireHeadAnchor?: boolean;
}

/** All that the check reads of a receipt. */
type AnchoredReceipt = Pick<Receipt, "anchor"> & { chain: { seq: number; hash: string } };

interface AnchorReport {
  /** The result's `anchorSummary`: "N/M anchored, head anchored: yes". */
  anchorSummary: string;
  anchored: number;
  /** Of those anchored, how many Bitcoin has yet to confirm. */
  pending: number;
  headAnchored: boolean;
  /** Whether this check counts as a tail pin: the head is anchored, and the sidecar knows no later receipt. */
  pinsTail: boolean;
  /** For stderr. */
  warnings: string[];
}

interface AnchorCheck {
  /**
   * The last check of one receipt, which came from `file`. Await it, in the chain's order. A null
   * anchor is skipped, so the caller may leave those out. Throws a `ConariumError`, `anchor-invalid`
   * (14) or `anchor-unchecked` (15), to which the caller adds `index` and `file`.
   */
  check(receipt: AnchoredReceipt, file: string): Promise<void>;
  /**
   * Call once every receipt has passed, with their number and the last one's seq (none, for an empty
   * chain). Throws 14 if the head had to be anchored and is not, and otherwise 15 if no receipt was.
   */
  finish(chain: { count: number; headSeq: number | undefined }): AnchorReport;
}

/**
 * `verify --anchor-check` for one chain. A sidecar is read once, when a receipt first needs it. Only
 * a Bitcoin attestation causes a request, and only to the block source: no calendar is contacted.
 */
export function createAnchorCheck({
  anchors,
  blockSource,
  requireHeadAnchor,
}: AnchorCheckOptions = {}): AnchorCheck {
  const blocks = esploraBlocks(blockSource);
  const warnings: string[] = [];
  let open: { sidecar: Sidecar; byHash: Map<string, AnchorRow> } | undefined;
  let [anchored, pending] = [0, 0];
  let lastSeq: number | undefined;

  async function rowFor(hash: string, path: string): Promise<AnchorRow> {
    if (open?.sidecar.path !== path) {
      const sidecar = await readSidecar(path).catch((thrown) => {
        throw new ConariumError("anchor-unchecked", expected(thrown).message);
      });
      // Of several rows with one hash, the last counts.
      open = { sidecar, byHash: new Map(sidecar.rows.map(({ row }) => [row.hash, row])) };
      warnings.push(...damageOf(sidecar));
    }
    const row = open.byHash.get(hash);
    if (!row) throw invalidAnchor(noRowFor(hash, open.sidecar));
    return row;
  }

  async function judge({ anchor, chain }: AnchoredReceipt, file: string): Promise<Standing> {
    if (!isObject(anchor) || (anchor.log ?? ANCHOR_LOG) !== ANCHOR_LOG)
      throw invalidAnchor("it is not a reference to an OpenTimestamps proof");
    const ref = anchor.ref ?? chain.hash;
    if (typeof ref !== "string") throw invalidAnchor("its ref is not a hash");
    // The anchor is outside the signature: whichever row it names, the proof must be of this receipt.
    const proof = openRow(await rowFor(ref, anchors ?? sidecarOf(file)), chain.hash);
    const standing = await judgeProof(proof.root, blocks);
    if (anchor.state === "bitcoin" && standing.state === "pending")
      throw invalidAnchor("it claims to be in Bitcoin, but its proof is pending");
    return standing;
  }

  return {
    async check(receipt, file) {
      if (receipt.anchor === null) return;
      const { state } = await judge(receipt, file).catch((thrown) => {
        throw located(thrown, `the anchor of seq ${receipt.chain.seq}`);
      });
      anchored++;
      if (state === "pending") pending++;
      lastSeq = receipt.chain.seq;
    },

    finish({ count, headSeq }) {
      const headAnchored = headSeq !== undefined && headSeq === lastSeq;
      const anchorSummary = `${anchored}/${count} anchored, head anchored: ${headAnchored ? "yes" : "no"}`;
      const advice = 'stamp it with "sello conarium stamp --head"';
      if (requireHeadAnchor && !headAnchored)
        throw invalidAnchor(`the chain's head is not anchored (${anchorSummary}); ${advice}`);
      if (anchored === 0)
        throw new ConariumError(
          "anchor-unchecked",
          `the chain has no anchor to check (${anchorSummary}); ${advice}`,
        );
      // A chain that was cut back to an earlier stamp has an anchored head too.
      const later = open?.sidecar.rows.find(({ row }) => !row.document && row.seq > (headSeq ?? 0));
      const notes = [...warnings];
      if (later)
        notes.push(
          `${open?.sidecar.path} has a stamp of seq ${later.row.seq}, past the head: the tail may be cut`,
        );
      if (pending > 0)
        notes.push(
          `${counted(pending, "anchor")} pending, and so no proof of time yet; run "sello conarium upgrade"`,
        );
      return {
        anchorSummary,
        anchored,
        pending,
        headAnchored,
        pinsTail: headAnchored && !later,
        warnings: notes,
      };
    },
  };
}
