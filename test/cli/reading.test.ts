import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { widthOf, wrapped } from "../../cli/columns.ts";
import { type ReadingOptions, reportPrinter } from "../../cli/reading.ts";
import { type EventFilter, eventFilter } from "../../src/owner/filter.ts";
import type { Report } from "../../src/owner/report.ts";
import { setUp } from "../evidence/directory.ts";
import { handmadeLog } from "../support/handmade-log.ts";
import { startProgram } from "../support/processes.ts";
import { cast } from "../support/trails.ts";
import { at, event, GAP, NOON, reportOf } from "./long-trail.ts";

afterEach(() => {
  process.exitCode = undefined;
  vi.unstubAllEnvs();
});

/** @param columns Makes stdout a terminal of that width. */
async function printed(options: ReadingOptions, reports: Report[], columns?: number) {
  const text = { stdout: "", stderr: "" };
  const stream = (name: keyof typeof text, screen = {}) =>
    ({
      ...screen,
      write(chunk: string, done: () => void) {
        text[name] += chunk;
        done();
      },
    }) as unknown as NodeJS.WriteStream;
  const stdout = stream("stdout", columns && { isTTY: true, columns });
  const print = reportPrinter(options, { stdout, stderr: stream("stderr") });
  for (const report of reports) await print(report);
  return text;
}

describe("a filter", () => {
  const sample = event(0, { actionType: "mcp.tools/call.Refund", agent: "Zoë", status: "denied" });
  test.each<[EventFilter, boolean]>([
    [{ action: ["mcp.tools"] }, true],
    [{ action: ["*refund"] }, true],
    [{ action: ["mcp*call*d"] }, true],
    [{ action: ["refund"] }, false],
    [{ action: ["mcp*call"] }, false],
    [{ action: ["*refund*fund"] }, false],
    [{ action: ["mcp.tools.call"] }, false],
    [{ service: ["other", " SHOP.example/mcp "] }, true],
    [{ service: ["shop.example"] }, false],
    [{ agent: ["zoe\u0308"], status: ["denied"] }, true],
    [{ agent: ["Zoë"], status: ["error"] }, false],
    [{ since: NOON }, true],
    [{ since: NOON + 1 }, false],
    [{ until: NOON }, false],
  ])("%j passes it: %s", (filter, passes) => expect(eventFilter(filter)(sample)).toBe(passes));

  test("shows an event in the window whatever time its service claims", () => {
    const passes = eventFilter({ since: NOON, until: NOON + 600_000 });
    for (const claimed of [-100_000, 100_000])
      expect(passes(event(5, { timestamp: at(claimed) }))).toBe(true);
    expect(passes(event(500, { timestamp: at(-500) }))).toBe(true);
    expect(passes(event(500))).toBe(false);
  });

  test("shows a new call that was dated to join an old event", async () => {
    const [who, log] = [cast(), handmadeLog()];
    const timestamp = Date.now() - 86_400_000;
    for (const [seq, time] of [
      [1, timestamp],
      [2, Date.now()],
    ]) {
      const fields = { "sello.stream": new Uint8Array(8), "sello.seq": seq };
      log.add(await who.receipt("pay", { timestamp, fields }), who.reference, time);
    }
    log.commit();
    const { events } = await who.report(await log.serve());
    expect(events.filter(eventFilter({ since: Date.now() - 3_600_000 }))).toMatchObject([{ count: 2 }]);
  });

  test("is refused if its window is empty", () => {
    expect(() => eventFilter({ since: NOON, until: NOON })).toThrow(/earlier/);
  });

  test.each([{}, { json: true }, { jsonl: true }, { csv: true }])(
    "hides no finding, and says what it hid and what matched nothing, in %j",
    async (format) => {
      const options = { ...format, action: ["action.1", "refnud"] };
      const { stdout, stderr } = await printed(options, [reportOf([event(1), event(2)], GAP)]);
      expect("csv" in format || "jsonl" in format ? stderr : stdout).toMatch(
        /call 2 is missing.*hid 1 of 2.*refnud/s,
      );
      expect(stdout.match(/action\.\d/)?.[0]).toBe("action.1");
      expect(process.exitCode).toBe(3);
    },
  );
});

describe("a service's text", () => {
  const texts = ["=SUM(A1)", " +1", "@x", "-2", "a;=1", 'say "hi", <b>', "\u001b[2J\r\nx\u202e"];
  const report = reportOf(texts.map((actionType, i) => event(i, { actionType })));

  test("is no formula in CSV, which is RFC 4180", async () => {
    const lines = (await printed({ csv: true }, [report])).stdout.split("\r\n");
    expect(lines.pop()).toBe("");
    const rows = lines.map((line) =>
      Array.from(
        `${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^",]*)),/gy),
        (cell) => cell[2] ?? cell[1].replaceAll('""', '"'),
      ),
    );
    expect(new Set(rows.map(({ length }) => length))).toEqual(new Set([13]));
    expect(rows.map((row) => row[4])).toEqual([
      "actionType",
      "'=SUM(A1)",
      "' +1",
      "'@x",
      "'-2",
      "a;'=1",
      texts[5],
      "\\u001b[2J\\u000d\\u000ax\\u202e",
    ]);
  });

  test("comes back exactly from JSON and JSON Lines, and acts on no terminal", async () => {
    const [table, json, jsonl] = await Promise.all(
      [{}, { json: true }, { jsonl: true }].map((as) => printed(as, [report])),
    );
    expect(JSON.parse(json.stdout)).toEqual(report);
    expect(
      jsonl.stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toEqual(report.events);
    expect(table.stdout + json.stdout + jsonl.stdout).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
    expect(JSON.parse((await printed({ json: true }, [reportOf([])])).stdout).events).toEqual([]);
  });
});

describe("the table", () => {
  const report = reportOf(
    [event(1, { actionType: "返金する", status: "error" }), event(2, { agent: "night" })],
    GAP,
  );

  test("has colour only on a terminal without NO_COLOR", async () => {
    vi.stubEnv("TERM", "xterm");
    vi.stubEnv("NO_COLOR", "");
    expect((await printed({}, [report], 120)).stdout).toContain("\u001b[31m");
    expect((await printed({}, [report])).stdout).not.toContain("\u001b");
    vi.stubEnv("NO_COLOR", "1");
    expect((await printed({}, [report], 120)).stdout).not.toContain("\u001b");
  });

  test("lines up wide characters, and fits a narrow window without dropping text", async () => {
    const [, wide, plain] = (await printed({}, [report])).stdout.split("\n");
    expect(wide.indexOf("error") + 4).toBe(plain.indexOf("success"));
    vi.stubEnv("NO_COLOR", "1");
    const { stdout } = await printed({}, [report], 30);
    expect(Math.max(...stdout.split("\n").map(widthOf))).toBeLessThanOrEqual(30);
    for (const part of ["返金する", "night", "shop.example/mcp", "12:02:00"]) expect(stdout).toContain(part);
  });

  test("wraps any text within the window, with every later line indented", () => {
    const text = fc.string({
      unit: fc.constantFrom("a", "bcdefgh", " ", "      ", "返", "e\u0301"),
      maxLength: 80,
      size: "max",
    });
    fc.assert(
      fc.property(text, fc.integer({ min: 10, max: 60 }), (line, columns) => {
        const lines = wrapped(line, columns);
        expect(lines.join("").replaceAll(" ", "")).toBe(line.replaceAll(" ", ""));
        expect(lines.filter((part) => widthOf(part) > columns)).toEqual([]);
        expect(lines.slice(1).filter((part) => part.trim() && !part.startsWith("    "))).toEqual([]);
      }),
    );
  });

  test("notes replays and far clocks in their rows, and only counts same-second activity", async () => {
    const events = [
      event(1, { flags: ["same-second", "replayed"] }),
      event(2, { flags: ["same-second"], count: 2 }),
      event(3, { flags: ["logged-late"], integratedTime: at(183) }),
      event(4, { flags: ["clock-ahead"], timestamp: at(30) }),
    ];
    const { stdout } = await printed({}, [reportOf(events)]);
    expect(Array.from(stdout.matchAll(/success +(.*)/g), ([, notes]) => notes)).toEqual([
      "replayed",
      "2 calls",
      "logged 3 h late",
      "clock 26 min ahead",
    ]);
    expect(stdout).toContain("5 calls (3 in same-second activity)");
  });
});

test.each([{}, { csv: true }, { jsonl: true }])(
  "following prints each call and finding once, in %j",
  async (format) => {
    const grown = event(1, {
      count: 3,
      receipts: [...event(1).receipts, ...event(8).receipts, ...event(9).receipts],
    });
    const copied = event(2, {
      receipts: [...event(2).receipts, { log: "https://other.test/api", index: 2, fields: {} }],
    });
    const reports = [
      reportOf([]),
      reportOf([event(1)]),
      reportOf([event(1), event(2)], GAP),
      reportOf([grown, copied], GAP),
    ];
    const { stdout, stderr } = await printed({ ...format, follow: true }, reports);
    expect(stdout.match(/action\.\d/g)).toEqual(["action.1", "action.2", "action.1"]);
    expect(stdout).toMatch(/2 calls|,2,|"count":2/);
    expect(stdout.match(/SERVICE|,service,/g)?.length).toBe("jsonl" in format ? undefined : 1);
    expect((stdout + stderr).match(/call 2 is missing/g)).toHaveLength(1);
  },
);

test("100,000 events all reach a pipe, and a reader that leaves early still gets the findings", async () => {
  const start = (format: string) => startProgram(join(import.meta.dirname, "long-trail.ts"), [format]);
  const [whole, cut] = [start("table"), start("csv")];
  cut.child.stdout.once("data", () => cut.child.stdout.destroy());
  expect((await whole.exited).stdout.match(/action\./g)).toHaveLength(100_000);
  expect(await cut.exited).toMatchObject({ code: 3, stderr: expect.stringContaining("call 2 is missing") });
});

test("reconstruct takes the filters and formats, and refuses what cannot be met", async () => {
  const { run, notary, token, receipts } = await setUp();
  for (const action of ["a.one", "b.two"]) await notary.wrap(action, () => null)(null, { token });
  await receipts();
  const [kept, ...refused] = await Promise.all([
    run("reconstruct", "--jsonl", "--since", "2h", "--action", "b.", "--status", "Success,denied"),
    run("reconstruct", "--status", "failed"),
    run("reconstruct", "--json", "--csv"),
  ]);
  expect([kept.code, JSON.parse(kept.stdout).actionType]).toEqual([0, "b.two"]);
  expect(refused.map(({ code }) => code)).toEqual([2, 2]);
});
