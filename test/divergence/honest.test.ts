import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { divergenceLines } from "../../cli/divergence.ts";
import { httpLog } from "../../src/client/http-log.ts";
import { diverge, parseTraces, type Report } from "../../src/owner/index.ts";
import { setUp } from "../evidence/directory.ts";
import { compared, context, gist, lookup, otlp, ROOT, receipt, START, span, tool } from "./accounts.ts";

const OTHER = "b".repeat(32);

test("a second replica's first receipt may be on its way, though the first replica has logged later ones", async () => {
  const { notary, open, token, dir, report } = await setUp();
  let isCutOff = true;
  const replica = await open({
    outbox: `${dir}/replica`,
    connect: (log) => {
      const api = httpLog(log);
      return {
        ...api,
        append: (sent) => (isCutOff ? Promise.reject(new Error("cut off")) : api.append(sent)),
      };
    },
  });
  const now = () => (Date.now() - START) / 1000;
  const spans: object[] = [];
  for (const [order, server] of [notary, replica, notary].entries()) {
    const from = now();
    const result = await server.wrap("refund", () => ({ done: true }))({ order }, { token });
    spans.push(tool(order + 1, { args: { order }, result, from, to: now() }));
    await sleep(20);
  }
  const against = (found: Report) => gist(diverge(found, parseTraces({ file: otlp(...spans) })));
  await notary.flush(30_000);
  const early = await report();
  expect(against(early)).toEqual(["too-recent 2"]);
  // A receipt that is held up past the grace looks like none at all.
  const asOf = new Date(Date.now() + 600_000).toISOString();
  expect(against({ ...early, logs: early.logs.map((log) => ({ ...log, asOf })) })).toEqual(["claimed 2"]);

  isCutOff = false;
  await replica.flush(30_000);
  expect(against(await report())).toEqual([]);
});

describe("a call whose trace context says that it was not sampled", () => {
  test("is not hidden from a trace of which other spans were", () => {
    const events = (flags: string) => [
      receipt(10, { fields: context(10) }),
      receipt(20, { fields: context(20, undefined, flags) }),
    ];
    expect(compared(events("00"), [tool(10)])).toEqual(["other-trace 20"]);
    expect(compared(events("01"), [tool(10)])).toEqual(["hidden 20"]);
    expect(compared(events("00"), [tool(10)], { from: START })).toEqual(["hidden 20"]);
  });

  const unsampled = receipt(20, { fields: context(20, OTHER, "00") });

  test("is not hidden from an export that left out the spans which receipts name", () => {
    expect(compared([receipt(10, { fields: context(11) }), unsampled], [tool(10)])).toEqual([
      "other-trace 20",
    ]);
  });

  test("is not hidden when the other calls sent no trace context", () => {
    expect(compared([receipt(10), unsampled], [tool(10)])).toEqual(["other-trace 20"]);
  });

  test("is hidden if the contexts are another tracer's, whose sampling says nothing of this one's", () => {
    const recorded = receipt(10, { fields: context(10, "c".repeat(32), "00") });
    expect(compared([recorded, unsampled], [tool(10)])).toEqual(["hidden 20"]);
  });
});

describe("an export that lost sampled spans is the same file as one they were deleted from", () => {
  test.each([
    ["filtered by tool", receipt(20, { name: "book", fields: context(20) })],
    ["sampled by a collector", receipt(20, { fields: context(20, OTHER) })],
  ])("so one %s has a finding, which speaks only of the traces given", (_, lost) => {
    const report = lookup([receipt(10, { fields: context(10) }), lost]);
    const found = diverge(
      report,
      parseTraces({ file: otlp(ROOT, tool(10), span(5, { trace: "c".repeat(32) })) }),
    );
    expect(gist(found)).toEqual(["hidden 20"]);
    const text = divergenceLines(
      found,
      { ...report, logs: [], rejected: [] },
      { columns: Infinity, colour: false },
    ).join("\n");
    expect(text).toContain("there is no span in the traces given");
    expect(text).toContain("a filtered or sampled export");
  });
});
