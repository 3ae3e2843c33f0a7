import { SelloError } from "../../../error.ts";

const NEWLINE = 0x0a;

/** A stream's lines, without their endings. One that is over the limit is skipped, and shows as undefined. */
export async function* linesOf(
  stream: AsyncIterable<Uint8Array>,
  maxBytes: number,
): AsyncGenerator<string | undefined> {
  const decoder = new TextDecoder();
  let parts: Uint8Array[] = [];
  let length = 0;
  const line = (): string => decoder.decode(Buffer.concat(parts)).replace(/\r$/, "");
  for await (const chunk of stream) {
    for (let start = 0; start < chunk.length; ) {
      const found = chunk.indexOf(NEWLINE, start);
      const end = found < 0 ? chunk.length : found;
      const wasWithin = length <= maxBytes;
      length += end - start;
      if (length <= maxBytes) parts.push(chunk.subarray(start, end));
      else if (wasWithin) yield undefined;
      start = end + 1;
      if (found < 0) break;
      if (length <= maxBytes) yield line();
      parts = [];
      length = 0;
    }
  }
  if (length > 0 && length <= maxBytes) yield line();
}

export interface ServerEvent {
  /** Its lines other than data: `id`, `event`, `retry` and comments. */
  head: string[];
  id?: string;
  data?: string;
}

/** The events of a `text/event-stream`. */
export async function* eventsOf(
  stream: AsyncIterable<Uint8Array>,
  maxBytes: number,
): AsyncGenerator<ServerEvent> {
  let event: ServerEvent = { head: [] };
  let length = 0;
  for await (const lines of linesOf(stream, maxBytes)) {
    length += (lines?.length ?? maxBytes) + 1;
    if (length > maxBytes) throw new SelloError("reply-too-large", `an event is over ${maxBytes} bytes`);
    for (const line of (lines as string).split("\r")) {
      const [field = "", name] = /^(data|id)(?:: ?|$)/.exec(line) ?? [];
      const value = line.slice(field.length);
      if (name === "id") event.id = value;
      if (name === "data") event.data = event.data === undefined ? value : `${event.data}\n${value}`;
      else if (line) event.head.push(line);
      // A comment that keeps the connection alive need not be followed by a blank line.
      if (line && !(line.startsWith(":") && event.head.length === 1 && event.data === undefined)) continue;
      if (event.head.length > 0 || event.data !== undefined) yield event;
      event = { head: [] };
      length = 0;
    }
  }
}

export function formatEvent({ head, data }: ServerEvent): string {
  const lines = data?.split("\n").map((line) => `data: ${line}`) ?? [];
  return `${[...head, ...lines].join("\n")}\n\n`;
}
