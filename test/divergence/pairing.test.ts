import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { pairByTime } from "../../src/owner/divergence/by-time.ts";
import { diverge, parseTraces } from "../../src/owner/index.ts";
import { hashHex } from "../support/notaries.ts";
import {
  compared,
  context,
  DONE,
  lookup,
  otlp,
  ROOT,
  receipt,
  request,
  SHOP,
  span,
  tool,
} from "./accounts.ts";

const BARE = { args: null, result: null };
const FAILED = { content: [{ type: "text", text: "no stock" }], isError: true };

describe("pairing", () => {
  test("of many like calls, the very one whose span is gone is hidden", () => {
    const times = [10, 12, 14, 16];
    expect(
      compared(
        times.map((at) => receipt(at)),
        [10, 14, 16].map((at) => tool(at, BARE)),
      ),
    ).toEqual(["hidden 12"]);
  });

  test("a steady clock error strands nothing", () => {
    const times = Array.from({ length: 400 }, (_, i) => 10 + i);
    expect(
      compared(
        times.map((at) => receipt(at + 40)),
        times.map((at) => tool(at, BARE)),
      ),
    ).toEqual([]);
  });

  test("by time, it makes as many pairs as an exhaustive search", () => {
    const period = fc
      .tuple(fc.nat(3000), fc.nat(300))
      .map(([start, length]) => ({ start, end: start + length }));
    fc.assert(
      fc.property(
        fc.array(period, { maxLength: 9 }),
        fc.array(fc.nat(3300), { maxLength: 9 }),
        (periods, times) => {
          const fits = ({ start, end }, time: number) => time >= start - 400 && time <= end + 400;
          const holders: number[] = [];
          const place = (i: number, tried: Set<number>): boolean =>
            times.some((time, j) => {
              if (tried.has(j) || !fits(periods[i], time)) return false;
              if (holders[j] !== undefined && !place(holders[j], tried.add(j))) return false;
              holders[j] = i;
              return true;
            });
          const pairs = pairByTime(
            periods,
            times.map((time) => ({ time })),
            400,
          );
          expect(pairs).toHaveLength(periods.filter((_, i) => place(i, new Set())).length);
          expect(new Set(pairs.flat()).size).toBe(2 * pairs.length);
          expect(pairs.filter(([held, { time }]) => !fits(held, time))).toEqual([]);
        },
      ),
    );
  });

  test("an honest trace is never accused, and each deleted span gives one hidden call", () => {
    const call = fc.record({
      at: fc.integer({ min: 100, max: 110 }),
      name: fc.constantFrom("refund", "book"),
      order: fc.nat(2),
      fails: fc.boolean(),
      hasPayload: fc.boolean(),
      hasContext: fc.boolean(),
      isDeleted: fc.boolean(),
    });
    fc.assert(
      fc.property(fc.array(call, { maxLength: 12 }), fc.integer({ min: -60, max: 60 }), (calls, skew) => {
        const events = calls.map(({ at, name, order, fails, hasContext }, i) =>
          receipt(at + skew, {
            name,
            args: { order },
            fields: hasContext ? context(i + 1) : {},
            ...(fails && { status: "error", result: FAILED }),
          }),
        );
        const spans = calls.map(({ at, name, order, fails, hasPayload }, i) =>
          tool(at, {
            id: i + 1,
            name,
            args: { order },
            ...(fails && { "error.type": "tool_error", result: FAILED }),
            ...(!hasPayload && BARE),
          }),
        );
        expect(compared(events, spans)).toEqual([]);
        const kinds = compared(
          events,
          spans.filter((_, i) => !calls[i]?.isDeleted),
        ).map((line) => line.split(" ")[0]);
        expect(kinds).toEqual(calls.filter(({ isDeleted }) => isDeleted).map(() => "hidden"));
      }),
      { numRuns: 300 },
    );
  });

  test("with trace context, a deleted span and an invented one at the same moment are not taken for an edit", () => {
    const events = [receipt(10, { fields: context(10) }), receipt(20, { fields: context(20) })];
    expect(compared(events, [request(10), request(20, { id: 21 })])).toEqual(["hidden 20", "claimed 21"]);
  });

  test("each call of one event pairs by its own context, and a copy in a second log is no call", () => {
    const copy = (log: string, seq: number) => ({
      log,
      index: seq,
      fields: { [SHOP]: { "sello.stream": "01", "sello.seq": seq, ...context(seq) } },
    });
    const event = receipt(10, {
      count: 2,
      receipts: [copy("a", 1), copy("b", 1), copy("a", 2), copy("b", 2)],
    });
    expect(compared([event], [request(10, { id: 1 }), request(10, { id: 2 })])).toEqual([]);
    expect(compared([event], [request(10, { id: 2 })])).toEqual(["hidden 1"]);
  });

  test("a context that names the root span, or an HTTP span under the tool's, still pairs", () => {
    const events = [receipt(10, { fields: context(9999) }), receipt(20, { fields: context(21) })];
    const spans = [
      ROOT,
      tool(10, { parent: 9999 }),
      tool(20, BARE),
      span(20, { id: 21, parent: 20, kind: 3 }),
    ];
    const { agreed } = diverge(lookup(events), parseTraces({ file: otlp(...spans) }));
    expect(agreed.map(({ pairedBy }) => pairedBy)).toEqual(["input-hash", "trace-context"]);
  });

  test("a prefixed name pairs, but is never accused on that alone", () => {
    expect(compared([receipt(10)], [tool(10, { name: "mcp__shop__refund" })])).toEqual([]);
    expect(compared([receipt(10)], [tool(10, { name: "shop_refund", ...BARE })])).toEqual([]);
    expect(compared([receipt(10)], [tool(10), tool(20, { name: "plan_refund" })])).toEqual([
      "no-receipts 20",
    ]);
    const wrapped = receipt(10, {
      actionType: "payments.refund",
      inputHash: hashHex({ order: 10 }),
      outputHash: hashHex(DONE),
    });
    expect(compared([wrapped], [tool(10)])).toEqual([]);
  });

  test("spans whose parents form a ring, or that share an id, still count", () => {
    const spans = [
      tool(10),
      tool(20, { parent: 21 }),
      tool(21, { parent: 20 }),
      tool(30, { id: 10 }),
      tool(40, { parent: 40 }),
    ];
    expect(compared([receipt(10)], spans)).toEqual(["claimed 20", "claimed 21", "claimed 10", "claimed 40"]);
  });

  test("two traces that use one span id each pair with the receipt that names them", () => {
    const other = "b".repeat(32);
    const events = [receipt(10, { fields: context(1, other) }), receipt(20, { fields: context(1) })];
    const spans = [tool(20, { id: 1 }), tool(10, { id: 1, trace: other, args: { order: 7 } })];
    const { agreed, altered } = diverge(lookup(events), parseTraces({ file: otlp(...spans) }));
    expect(agreed).toMatchObject([{ pairedBy: "trace-context", receipt: { index: 20 } }]);
    expect(altered).toMatchObject([{ pairedBy: "trace-context", span: { traceId: other } }]);
  });

  test("a copy of a span that tells another story is altered", () => {
    expect(compared([receipt(10)], [tool(10), tool(10, { args: { order: 1 } })])).toEqual([
      "altered 10 input",
    ]);
  });
});

describe("retries, rounds and tasks", () => {
  const failure = { args: { order: 1 }, status: "error", result: FAILED };

  test("two requests under one tool span are two calls, and the tool's output is the last one's", () => {
    const events = [
      receipt(10, { ...failure, fields: context(10) }),
      receipt(12, { args: { order: 1 }, fields: context(12) }),
    ];
    const outer = tool(1, { from: 9, to: 13 });
    const first = request(10, { parent: 1, "error.type": "tool_error" });
    expect(compared(events, [outer, first, request(12, { parent: 1 })])).toEqual([]);
    expect(compared(events, [outer, request(12, { parent: 1 })])).toEqual(["hidden 10"]);
  });

  test("a failed attempt inside one span cannot be told, but a second success is hidden", () => {
    const [outer, last] = [
      tool(1, { from: 9, to: 13 }),
      receipt(12, { args: { order: 1 }, fields: context(1) }),
    ];
    expect(compared([receipt(10, { ...failure, fields: context(1) }), last], [outer])).toEqual(["retry 10"]);
    expect(compared([receipt(10, { args: { order: 1 }, fields: context(1) }), last], [outer])).toEqual([
      "hidden 10",
    ]);
  });

  test("a round that asked for input accuses nobody", () => {
    const round = receipt(10, {
      args: { order: 1 },
      result: {},
      fields: { "mcp.result-type": "input_required" },
    });
    expect(compared([round, receipt(12)], [tool(1, { from: 9, to: 13 })])).toEqual([
      "retry 10",
      "partial-payload 12",
    ]);
  });

  test("a task's outcome is no second call, and is what the span's result is held against", () => {
    const fields = { "mcp.task-id": "7" };
    const handle = receipt(10, { result: { task: { taskId: "7" } }, fields });
    const outcome = receipt(12, { args: { order: 10 }, actionType: "mcp.tasks/result.refund", fields });
    expect(compared([handle, outcome], [tool(10)])).toEqual([]);
    expect(compared([handle, outcome], [tool(10, { result: { content: [] } })])).toEqual([
      "altered 10 output",
    ]);
    expect(compared([handle], [tool(10)])).toEqual(["outcome-unknown 10"]);
  });
});
