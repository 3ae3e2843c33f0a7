import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { hashText } from "../../src/conarium/receipt.ts";
import { reconcile } from "../../src/conarium/reconcile/reconcile.ts";
import { reportLines } from "../../src/conarium/reconcile/report.ts";
import { sello } from "../support/processes.ts";
import { publicPath } from "../support/public-data.ts";
import { tempDir } from "../support/temp-dir.ts";
import {
  END,
  profileWith,
  receipt,
  reconcileArgs,
  reconciled,
  START,
  type Story,
  shifted,
  windowFiles,
} from "./windows.ts";

const READ = "SELECT * FROM customers";
const CUSTOMERS = receipt(["customers"]);
const at = (ts: string, objects = ["customers"]) => receipt(objects, { ts });

test("passes Conarium's 11 reconciliation cases", async (context) => {
  const root = publicPath(context, "conarium");
  const folder = join(root, "conformance/cases/reconciliation");
  const cases = readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), "utf8")));
  expect(cases).toHaveLength(11);
  for (const each of cases) {
    const { v2 } = await reconcile({
      before: join(root, each.before),
      after: join(root, each.after),
      receipts: join(root, each.receipts),
      profile: each.mappingProfile && join(root, each.mappingProfile),
    });
    const outcomes = v2.items.map(({ outcome }) => outcome);
    expect(v2, each.id).toMatchObject({
      outcome: each.expectOutcome,
      counts: each.expectCounts ?? {},
      bounds: each.expectBounds ?? {},
    });
    expect(outcomes, each.id).toEqual(each.expectItemOutcomes ?? []);
    for (const forbidden of each.forbidItemOutcomes ?? []) expect(outcomes, each.id).not.toContain(forbidden);
  }
});

describe("cover", () => {
  test.each([
    { policy: { decision: "deny" } },
    { outcome: { status: "denied" } },
    { outcome: { denied: true } },
  ])("is not given by a receipt with %j, in the window or out of it", async (denial) => {
    const receipts = [
      { ...CUSTOMERS, ...denial },
      { ...at(shifted(END, 1)), ...denial },
    ];
    const { v1 } = await reconciled({ ran: [READ], receipts });
    expect(v1).toMatchObject({ code: 40, receipts: { denied: 1, coveredObjects: [] }, unobserved: [] });
  });

  test.each([START, END, "2027-03-01T13:00:00+01:00", "2027-03-01 05:00:00.000123-05"])(
    "is given by a receipt at %s",
    async (ts) => expect((await reconciled({ ran: [READ], receipts: [at(ts)] })).v1.code).toBe(0),
  );

  test("that nothing used, or that names nothing, is reported and fails nothing", async () => {
    const described = receipt([], { request: { tool: "describe_table", target: "public.orders" } });
    const { v1, v2 } = await reconciled({ receipts: [described, receipt([])] });
    expect(v1).toMatchObject({
      code: 0,
      receipts: { inWindow: 2, unassigned: 1, coveredObjects: ["orders"] },
      unobserved: [{ objects: ["public.orders"], tool: "describe_table", ts: described.ts }],
    });
    expect(v2.outcome).toBe("exceptions");
    expect(reportLines(v1).join("\n")).toMatch(/UNOBSERVED.*not definitive.*not a receipt for each/s);
  });
});

describe("skew", () => {
  const early = { ran: [READ], receipts: [at(shifted(START, -9000)), at(shifted(END, 3000))] };
  const clocks = (skew: string) => profileWith({ clocks: { observation: "db", receipt: "app", skew } });

  test.each([
    [undefined, 41],
    ["3s", 41],
    ["0.05m", 41],
    ["2999", 40],
    ["0ms", 40],
  ])("of %s makes a receipt 3 s outside exit %i", async (skew, code) => {
    const { v1 } = await reconciled({ ...early, skew });
    expect(v1.code).toBe(code);
    expect(v1.indeterminate).toMatchObject(
      code === 41 ? [{ requiredSkewMs: 3000, boundaryPlausible: true }] : [],
    );
  });

  test("longer than the window is no excuse, unless it is declared", async () => {
    const story = { ran: [READ], receipts: [at(shifted(START, -23 * 3_600_000))] };
    const { v1 } = await reconciled(story);
    expect(v1).toMatchObject({ code: 41, indeterminate: [{ boundaryPlausible: false }] });
    expect(reportLines(v1).join("\n")).toContain("not excused as a timing effect");
    expect((await reconciled({ ...story, skew: "24h" })).v1.indeterminate).toMatchObject([
      { boundaryPlausible: true },
    ]);
  });

  test("does not soften a table that has no receipt anywhere", async () => {
    const { v1 } = await reconciled({ ...early, ran: [`${READ}, secrets`, READ] });
    expect(v1).toMatchObject({
      code: 40,
      unreconciled: [{ queryid: "0" }],
      indeterminate: [{ queryid: "1" }],
    });
  });

  test("may be declared twice only if both agree", async () => {
    const { v1 } = await reconciled({ ...early, profile: clocks("5s"), skew: "5000" });
    expect(v1.clocks).toEqual({ window: "db", receipts: "app", declaredSkewMs: 5000, windowMs: 7_200_000 });
    await expect(reconciled({ profile: clocks("5s"), skew: "6s" })).rejects.toMatchObject({
      code: "input-invalid",
    });
  });

  test.each(["", "soon", "-5s", "5d", "1e3", "5M"])("cannot be %j", async (skew) => {
    await expect(reconciled({ skew })).rejects.toMatchObject({ code: "cannot-begin" });
    await expect(reconciled({ profile: clocks(skew) })).rejects.toThrow(/clocks.skew: write a duration/);
  });
});

describe("the /2 result", () => {
  const profile = profileWith({
    multiplicity: { maxStatementsPerReceipt: 4 },
    exclusions: [{ id: "infra-query", version: "2" }],
  });

  test.each<[Story["ran"], number, number]>([
    [[[READ, 4]], 1, 1],
    [[[READ, 5]], 1, 0],
    [[[READ, 400]], 100, 1],
    [
      [
        [READ, 3],
        ["TABLE customers", 3],
      ],
      1,
      0,
    ],
    [
      [
        [READ, 3],
        ["TABLE customers", 3],
      ],
      2,
      2,
    ],
  ])("holds %j to the bound of %i receipts, and matches %i", async (ran, receipts, matched) => {
    const { v1, v2 } = await reconciled({ ran, profile, receipts: Array(receipts).fill(CUSTOMERS) });
    expect(v1.code).toBe(0);
    expect(v2.counts).toMatchObject({ matched, "observed-without-receipt": (ran?.length ?? 0) - matched });
  });

  test("binds its inputs' bytes, lists items in order, and holds no SQL", async () => {
    const ran = [READ, "TABLE late", "TABLE secrets", "SELECT $1", "TABLE pg_class", "BEGIN"];
    const receipts = [CUSTOMERS, at(shifted(END, 5), ["late"]), receipt(["idle"])];
    const files = windowFiles({ ran: [[READ, 9], ...ran.slice(1)], receipts, profile });
    const digest = (path = "") => hashText(readFileSync(path));
    const pattern = (i: number) => hashText(ran[i] as string);
    expect((await reconcile(files)).v2).toEqual({
      v: "coverage-reconciliation/2",
      window: { start: START, end: END },
      source: "pg_stat_statements",
      snapshots: { start: digest(files.before), end: digest(files.after) },
      receipts: digest(files.receipts),
      profile: { digest: digest(files.profile), version: "7" },
      bounds: { multiplicity: "operator-declared", skew: "undeclared", exclusion: "operator-declared" },
      outcome: "exceptions",
      items: [
        { outcome: "indeterminate", pattern: pattern(4), reason: "exclusion-not-in-profile" },
        { outcome: "excluded", pattern: pattern(5), rule: { id: "infra-query", version: "2" } },
        { outcome: "indeterminate", pattern: pattern(3), reason: "unattributed" },
        { outcome: "observed-without-receipt", pattern: pattern(2), objects: ["secrets"] },
        { outcome: "indeterminate", pattern: pattern(1), reason: "window-boundary", requiredSkewMs: 5 },
        {
          outcome: "observed-without-receipt",
          pattern: pattern(0),
          reason: "multiplicity-exceeded",
          objects: ["customers"],
        },
        { outcome: "receipted-without-observation", objects: ["idle"], ts: CUSTOMERS.ts },
      ],
      counts: {
        matched: 0,
        excluded: 1,
        "observed-without-receipt": 2,
        "receipted-without-observation": 1,
        indeterminate: 3,
      },
    });
  });
});

describe("input", () => {
  const entries = (...all: object[]) => ({
    entries: all.map((more) => ({ queryid: "1", query: READ, calls: 5, ...more })),
  });

  test.each<[string, Story]>([
    ["went backwards", { before: entries({}), after: entries({ calls: 4 }) }],
    ["disappeared", { before: entries({}) }],
    ["counter of 1 was reset", { before: entries({ since: "a" }), after: entries({ since: "b", calls: 9 }) }],
    ["queryid 1 twice", { after: entries({}, { queryid: 1 }) }],
    ["entries.0.calls", { after: entries({ calls: 1.5 }) }],
    ["entries.0.calls", { after: entries({ calls: -1 }) }],
    ["pg_read_all_stats", { after: entries({ queryid: null }) }],
    ["the role is gateway", { after: { role: "other" } }],
    ["the source is", { after: { source: "other" } }],
    ["must be later", { after: { ts: START } }],
    ["with its zone", { after: { ts: "2027-03-01T12:00:00" } }],
    ["wrong at v", { before: { v: "conarium-dbsnapshot/0.2" } }],
    ["only one of", { server: {}, after: { sello: undefined } }],
    ["upgrade sello-receipts", { server: { format: 2 } }],
    ["line 2 has no usable ts", { receipts: [CUSTOMERS, at("2027-02-30T10:00:00Z")] }],
    ["maxStatementsPerReceipt", { profile: profileWith({ multiplicity: { maxStatementsPerReceipt: 0 } }) }],
    ["drift", { profile: profileWith({ clocks: { drift: "5s" } }) }],
  ])("is refused as invalid: %s", async (cause, story) => {
    await expect(reconciled(story)).rejects.toMatchObject({
      code: "input-invalid",
      message: expect.stringContaining(cause),
    });
  });

  test("counts only new calls, and takes a discarded text from the earlier snapshot", async () => {
    const before = entries({}, { queryid: "2" });
    const after = entries(
      { queryid: 1, calls: 7, query: null },
      { queryid: "2" },
      { queryid: "3", query: null },
    );
    expect((await reconciled({ before, after, receipts: [CUSTOMERS] })).v1).toMatchObject({
      db: { patternsWithActivity: 2, totalNewCalls: 7 },
      reconciled: [{ queryid: "1", delta: 2 }],
      unattributed: [{ queryid: "3", reason: "it has no text" }],
    });
  });

  test("saved with a BOM, CRLF and blank lines gives the same /1 result", async () => {
    const files = windowFiles({ ran: [READ], receipts: [CUSTOMERS, CUSTOMERS], profile: profileWith({}) });
    const clean = await reconcile(files);
    for (const path of Object.values(files))
      writeFileSync(path, `\ufeff${readFileSync(path, "utf8").replaceAll("\n", "\r\n\r\n")}`);
    expect((await reconcile(files)).v1).toEqual(clean.v1);
  });
});

describe("the command", () => {
  test("exits by the /1 result in every format, and keeps a statement from acting on the terminal", async () => {
    const files = windowFiles({ ran: ["TABLE secrets -- \u001b[2J"] });
    const saved = join(dirname(files.after), "v2.json");
    const [text, v1, v2] = await Promise.all([
      sello(reconcileArgs(files, "--result-v2", saved)),
      sello(reconcileArgs(files, "--json")),
      sello(reconcileArgs(files, "--json-v2")),
    ]);
    expect([text.code, v1.code, v2.code]).toEqual([40, 40, 40]);
    expect(text.stdout).toMatch(/UNRECONCILED.*\n {2}\+1 \[secrets\]: TABLE secrets -- \\u001b/);
    const expected = await reconcile(files);
    expect(JSON.parse(v1.stdout)).toEqual(expected.v1);
    expect(JSON.parse(v2.stdout)).toEqual(expected.v2);
    expect(JSON.parse(readFileSync(saved, "utf8"))).toEqual(expected.v2);
  });

  test("exits 2 when it cannot begin, and 20 for what it read and refused", async () => {
    const files = windowFiles({});
    const runs = await Promise.all([
      sello(reconcileArgs(files, "--json", "--json-v2")),
      sello(reconcileArgs({ ...files, profile: `${files.after}.absent` }, "--json")),
      sello(reconcileArgs({ ...files, after: files.before }, "--json")),
    ]);
    expect(runs.map(({ code, stdout }) => [code, JSON.parse(stdout).code])).toEqual([
      [2, 2],
      [2, 2],
      [20, 20],
    ]);
  });

  test("does not repeat the URL after a misspelt flag of snapshot", async () => {
    const url = `postgres://auditor:hunter2@${encodeURIComponent(tempDir())}/db`;
    const run = await sello(["conarium", "snapshot", "--role", "gateway", "--json", `--db=${url}`]);
    expect(run).toMatchObject({ code: 2, stderr: expect.stringContaining("unknown option '--db=") });
    expect(run.stdout + run.stderr).not.toContain("hunter2");
  });

  test("says which package to install", async () => {
    const dir = tempDir();
    const hook = `export const resolve = (name, context, next) => next(["pg", "libpg-query"].includes(name) ? "is-absent" : name, context)`;
    writeFileSync(join(dir, "hook.mjs"), hook);
    writeFileSync(
      join(dir, "hide.mjs"),
      `(await import("node:module")).register("./hook.mjs", import.meta.url)`,
    );
    const options = { env: { NODE_OPTIONS: `--import ${join(dir, "hide.mjs")}` } };
    const database = `postgres://${encodeURIComponent(dir)}/db`;
    expect(
      await Promise.all([
        sello(reconcileArgs(windowFiles({})), options),
        sello(["conarium", "snapshot", "--role", "gateway", "--database", database], options),
      ]),
    ).toMatchObject([
      { code: 2, stderr: expect.stringContaining('run "npm install libpg-query"') },
      { code: 2, stderr: expect.stringContaining('run "npm install pg"') },
    ]);
  });
});
