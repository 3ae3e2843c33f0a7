import { toHex } from "../../crypto/bytes.ts";
import { readBytes } from "../../io/files.ts";
import { ConariumError } from "../failure.ts";
import { esploraBlocks } from "./blocks.ts";
import { hashFile } from "./file-hash.ts";
import { gravest, invalidAnchor, judgeProof, located, openProof, openRow, type Standing } from "./judge.ts";
import { SHA1 } from "./operations.ts";
import { MAX_PROOF_BYTES } from "./proof-bytes.ts";
import { damageOf, noRowFor, readSidecar, sidecarOf } from "./sidecar.ts";

export interface CheckStampOptions {
  /** Default: `<file>.anchors.jsonl`. */
  sidecar?: string;
  /** A `.ots` file from any OpenTimestamps client, in place of a sidecar. */
  proof?: string;
  /** Esplora servers, which must all agree. By default, blockstream.info. */
  blockSource?: readonly string[];
}

/** The file existed, byte for byte, before this block. */
export interface ConfirmedStamp {
  ok: true;
  code: 0;
  hash: string;
  bitcoinBlock: number;
  /** By the miner's clock, which may be some two hours out. */
  blockTime: string;
  warnings: string[];
}

interface Findings {
  hash: string;
  outcomes: (Standing | ConariumError)[];
  warnings: string[];
}

/**
 * The earliest block that holds a stamp of this file. Throws 14 if it has no stamp or a false one,
 * and 15 if none could be confirmed. Anyone can write a pending proof, so that too is 15.
 */
export async function checkStamp(file: string, options: CheckStampOptions = {}): Promise<ConfirmedStamp> {
  const { hash, outcomes, warnings } = await (options.proof === undefined
    ? judgeSidecar(file, options)
    : judgeDetached(file, options.proof, options));
  const failures = outcomes.filter((outcome) => outcome instanceof ConariumError);
  const [earliest] = outcomes
    .filter((outcome) => "bitcoinBlock" in outcome)
    .sort((a, b) => a.bitcoinBlock - b.bitcoinBlock);
  if (failures.length > 0) throw gravest(failures);
  if (earliest)
    return {
      ok: true,
      code: 0,
      hash,
      bitcoinBlock: earliest.bitcoinBlock,
      blockTime: earliest.blockTime,
      warnings,
    };
  const advice =
    options.proof === undefined ? 'run "sello conarium upgrade"' : "upgrade it with its own client";
  throw new ConariumError(
    "anchor-unchecked",
    `the stamp matches ${file} but is pending, and so no proof of time yet; ${advice} some hours after stamping`,
  );
}

async function judgeSidecar(file: string, options: CheckStampOptions): Promise<Findings> {
  const blocks = esploraBlocks(options.blockSource);
  const hash = await hashFile(file);
  const sidecar = await readSidecar(options.sidecar ?? sidecarOf(file));
  const outcomes: Findings["outcomes"] = [];
  for (const { row, line } of sidecar.rows.filter(({ row }) => row.hash === hash)) {
    try {
      outcomes.push(await judgeProof(openRow(row, hash).root, blocks));
    } catch (thrown) {
      outcomes.push(located(thrown, `the stamp in ${sidecar.path} line ${line}`));
    }
  }
  if (outcomes.length > 0) return { hash, outcomes, warnings: damageOf(sidecar) };
  const isChain = sidecar.rows.length > 0 && sidecar.rows.every(({ row }) => !row.document);
  const advice = isChain
    ? 'for a chain\'s head, use "sello conarium verify --anchor-check"'
    : "any change to a file, even of its line ends, voids its stamp";
  throw invalidAnchor(
    `${file} is not stamped as it stands: ${noRowFor(hash, sidecar)}${sidecar.exists ? `; ${advice}` : ""}`,
  );
}

async function judgeDetached(file: string, path: string, options: CheckStampOptions): Promise<Findings> {
  const blocks = esploraBlocks(options.blockSource);
  const bytes = await readBytes(path, { what: "proof", maxBytes: MAX_PROOF_BYTES });
  try {
    const { hashTag, root } = openProof(bytes);
    const [hash, digest] = [await hashFile(file, hashTag), toHex(root.message)];
    if (!hash.endsWith(`:${digest}`))
      throw invalidAnchor(`it is of the digest ${digest}, and ${file} has ${hash}`);
    const warnings = hashTag === SHA1 ? ["the digest is SHA-1, and two files can be made to share one"] : [];
    return { hash, outcomes: [await judgeProof(root, blocks)], warnings };
  } catch (thrown) {
    throw located(thrown, `the stamp in ${path}`);
  }
}
