import { rm } from "node:fs/promises";
import { httpLog } from "../../client/http-log.ts";
import { expected, SelloError } from "../../error.ts";
import { createFile, readText } from "../../io/files.ts";
import { MAX_NOTE_BYTES } from "../../limits.ts";
import { checkFreshness } from "../../owner/history.ts";
import type { Policy, TrustedLog } from "../../tlog/policy.ts";
import { verifyWitnessedCheckpoint } from "../../tlog/witnessed.ts";
import { ConariumError } from "../failure.ts";
import { type Stamp, type StampOptions, stampDocument } from "./stamp.ts";

export interface CheckpointStamp extends Stamp {
  checkpoint: { log: string; size: number };
}

/**
 * Stamps a saved checkpoint that a log of the policy signed and its quorum cosigned. It is stamped
 * as a document, signatures and all, so the stamp dates them and every leaf under its root.
 */
export async function stampCheckpoint(
  file: string,
  policy: Policy,
  options: StampOptions = {},
): Promise<CheckpointStamp> {
  const note = await readText(file, { what: "checkpoint", maxBytes: MAX_NOTE_BYTES });
  if (note.includes("\r"))
    throw new SelloError(
      "checkpoint-malformed",
      `${file} has CRLF line ends, which its log did not sign; save it again`,
    );
  const log = policy.logs.find(({ key }) => note.startsWith(`${key.name}\n`));
  if (!log) throw new SelloError("log-unknown", `${file} is not a checkpoint of a log in the policy`);
  const { size } = verifyWitnessedCheckpoint(note, log);
  return { ...(await stampDocument(file, options)), checkpoint: { log: log.url, size } };
}

/** Saves a log's newest witnessed checkpoint as `file`, which must be new, and stamps it. */
export async function stampNewestCheckpoint(
  file: string,
  log: TrustedLog,
  options: StampOptions = {},
): Promise<CheckpointStamp> {
  const askedAt = Date.now();
  const checkpoint = await httpLog(log)
    .checkpoint()
    .then((note) => verifyWitnessedCheckpoint(note, log))
    .catch((thrown) => {
      throw new ConariumError("stamp-failed", `nothing was stamped: ${expected(thrown).message}`);
    });
  // The file comes first: a proof is of no use without the bytes that it is of.
  await createFile(file, checkpoint.note);
  const stamp = await stampDocument(file, options).catch(async (thrown) => {
    // So that the same command can be run again.
    if (thrown instanceof SelloError) await rm(file);
    throw thrown;
  });
  const stale = checkFreshness(checkpoint, log, askedAt);
  if (stale) stamp.warnings.push(stale.message);
  return { ...stamp, checkpoint: { log: log.url, size: checkpoint.size } };
}
