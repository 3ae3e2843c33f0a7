import type { AppendReply, Placement } from "../src/client/log-api.ts";
import { toText } from "../src/crypto/bytes.ts";
import { formatTimestamp, wholeSeconds } from "../src/receipt/timestamp.ts";

type EntryJson = (envelope: Uint8Array, placement: Placement, proof: AppendReply["proof"]) => string;

/**
 * Writes the answer to a single POST. Answers that are written together share their time and their
 * checkpoint, and `JSON.stringify` would spell those anew for each, at the cost of the rest of an append.
 */
export function entryJson(url: string): EntryJson {
  const logUrl = JSON.stringify(url);
  const timestampOf = rememberLast(formatTimestamp);
  // One em dash would make each whole answer a string of two bytes a character.
  const noteOf = rememberLast((note: string) =>
    Buffer.from(JSON.stringify(note).replaceAll("—", "\\u2014")).toString(),
  );
  return (envelope, { index, time }, proof) => {
    const path = proof?.hashes.map((hash) => `"${toText(hash, "base64")}"`);
    const proved = proof && `{"checkpoint":${noteOf(proof.checkpoint)},"path":[${path}],"time":${time}}`;
    const placed = `"index":${index},"integratedTime":"${timestampOf(wholeSeconds(time))}"`;
    return `{"logUrl":${logUrl},${placed},"envelope":"${toText(envelope, "base64url")}","proof":${proved}}`;
  };
}

function rememberLast<Input>(spell: (input: Input) => string): (input: Input) => string {
  let last: { input: Input; text: string } | undefined;
  return (input) => {
    if (!last || last.input !== input) last = { input, text: spell(input) };
    return last.text;
  };
}
