import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { eventsOf, formatEvent, linesOf } from "../../src/service/mcp/proxy/framing.ts";
import {
  readClientMessage,
  readServerMessage,
  type ServerResponse,
  writeJson,
} from "../../src/service/mcp/proxy/wire.ts";

const line = fc.string({ unit: "grapheme" }).filter((text) => !/[\r\n\ufeff]/.test(text));

function inChunks(text: string, size: number) {
  const bytes = Buffer.from(text);
  return Readable.from(
    Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
      bytes.subarray(i * size, (i + 1) * size),
    ),
  );
}

test("lines do not depend on where chunks end, and a long one costs no other", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 40 }), async (lines, size) => {
      const read = [];
      for await (const each of linesOf(inChunks(lines.map((text) => `${text}\n`).join(""), size), 20))
        read.push(each);
      expect(read).toEqual(lines.map((text) => (Buffer.byteLength(text) > 20 ? undefined : text)));
    }),
  );
});

test("events keep their ids and data, with either line ending", async () => {
  const event = fc.record({
    id: fc.uuid(),
    data: fc.array(line, { minLength: 1 }).map((lines) => lines.join("\n")),
  });
  await fc.assert(
    fc.asyncProperty(
      fc.array(event),
      fc.constantFrom("\n", "\r\n"),
      fc.integer({ min: 1, max: 40 }),
      async (given, ending, size) => {
        const events = given.map((each) => ({ ...each, head: [`id: ${each.id}`] }));
        const read = [];
        for await (const each of eventsOf(
          inChunks(events.map(formatEvent).join("").replaceAll("\n", ending), size),
          1e6,
        ))
          read.push(each);
        expect(read).toEqual(events);
      },
    ),
  );
});

test("a result keeps every digit of its integers, and a request is refused only if it would lose one", () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(2n ** 56n), max: 2n ** 56n }), fc.json(), (n, other) => {
      const members = `{"n":${n},"text":"${n}","other":${other}}`;
      const response = `{"jsonrpc":"2.0","id":1,"result":${members}}`;
      expect(writeJson((readServerMessage(response) as ServerResponse).wire)).toBe(response);
      const read = readClientMessage(`{"jsonrpc":"2.0","id":1,"method":"m","params":${members}}`);
      expect("objection" in read).toBe(`${Number(n)}` !== `${n}`);
    }),
  );
});
