import { createReadStream } from "node:fs";
import { messageOf, SelloError } from "../../error.ts";
import { hasErrorCode } from "../../io/files.ts";
import { malformed } from "./span.ts";

const MIB = 1024 * 1024;
const MAX_FILE_BYTES = 4096 * MIB;
const MAX_DOCUMENT_BYTES = 256 * MIB;
/** Parsed, two bytes of brackets take dozens, so a document's size does not bound its memory. */
const MAX_BRACKETS = 8_000_000;
const NEWLINE = 0x0a;
const decoder = new TextDecoder("utf-8", { fatal: true });

/**
 * Hands over each JSON document of a file: its lines one at a time or, if the first is not JSON
 * by itself, the whole.
 */
export async function readDocuments(
  path: string,
  take: (document: unknown, place: string) => void,
): Promise<void> {
  let held: Buffer[] = [];
  let [heldBytes, fileBytes, line] = [0, 0, 0];
  let form = undefined as "lines" | "whole" | undefined;

  function hold(part: Buffer): void {
    heldBytes += part.length;
    if (heldBytes > MAX_DOCUMENT_BYTES)
      throw tooLarge(path, `a JSON document of over ${MAX_DOCUMENT_BYTES / MIB} MiB`);
    held.push(part);
  }

  function finish(): void {
    const place = form === "whole" ? path : `${path}, line ${++line}`;
    const text = textIn(held.length === 1 ? (held[0] as Buffer) : Buffer.concat(held), place);
    if (text.trim() !== "") {
      let document: unknown;
      try {
        document = JSON.parse(text);
      } catch (thrown) {
        if (form)
          throw malformed(
            `${place} is not JSON (${messageOf(thrown)}); if it was cut short, export it again`,
          );
        form = "whole";
        return;
      }
      form ??= "lines";
      take(document, place);
    }
    [held, heldBytes] = [[], 0];
  }

  for await (const chunk of chunksOf(path)) {
    fileBytes += chunk.length;
    if (fileBytes > MAX_FILE_BYTES) throw tooLarge(path, `over ${MAX_FILE_BYTES / MIB} MiB`);
    for (let start = 0; start < chunk.length; ) {
      const end = form === "whole" ? 0 : chunk.indexOf(NEWLINE, start) + 1;
      hold(chunk.subarray(start, end || chunk.length));
      if (end) finish();
      start = end || chunk.length;
    }
  }
  finish();
  // A single line that is not JSON has only now been found to be the whole.
  if (held.length > 0) finish();
}

async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  try {
    yield* createReadStream(path, { highWaterMark: MIB });
  } catch (cause) {
    if (hasErrorCode(cause, "ENOENT")) throw new SelloError("file-missing", `there is no trace at ${path}`);
    throw new SelloError("file-unreadable", `cannot read the trace at ${path}: ${messageOf(cause)}`, {
      cause,
    });
  }
}

function textIn(bytes: Buffer, place: string): string {
  let brackets = 0;
  for (const bracket of bytes.length > MAX_BRACKETS ? [0x5b, 0x7b] : [])
    for (let at = bytes.indexOf(bracket); at >= 0; at = bytes.indexOf(bracket, at + 1))
      if (++brackets > MAX_BRACKETS)
        throw tooLarge(
          place,
          `a JSON document with over ${MAX_BRACKETS.toLocaleString("en")} opening brackets`,
        );
  try {
    return decoder.decode(bytes);
  } catch {
    throw malformed(
      `${place} is not UTF-8 text; unpack it if it is compressed, and export JSON, not protobuf`,
    );
  }
}

function tooLarge(place: string, what: string): SelloError {
  return new SelloError(
    "trace-too-large",
    `${place} holds ${what}; export it as JSON Lines, or in several files`,
  );
}
