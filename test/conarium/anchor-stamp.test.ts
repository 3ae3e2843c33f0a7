import {
  appendFileSync,
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { checkStamp } from "../../src/conarium/anchor/check-stamp.ts";
import { stampDocument } from "../../src/conarium/anchor/stamp.ts";
import { stampCheckpoint, stampNewestCheckpoint } from "../../src/conarium/anchor/stamp-checkpoint.ts";
import { upgradeSidecar } from "../../src/conarium/anchor/upgrade.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { servedLog } from "../support/logs.ts";
import {
  BLOCK_TIME,
  calendar,
  displayed,
  FAULTS,
  fork,
  inBlock,
  pendingAt,
  proofOf,
  rowFor,
  rowsOf,
  serve,
  sha256,
  stampingWorld,
  UNKNOWN_NOTARY,
} from "./anchor-servers.ts";

const text = (path: string) => readFileSync(path, "utf8");
const answering =
  (bytes: Buffer): (typeof FAULTS)[number][1] =>
  () =>
  (response) =>
    response.end(bytes);

describe("stamping a document", () => {
  test("gives a pending row that an upgrade confirms, and that an edit of the document voids", async () => {
    const { file, sidecar, options, mine, a, b } = await stampingWorld();
    const hash = `sha256:${sha256(text(file)).toString("hex")}`;
    expect(await stampDocument(file, options)).toMatchObject({ seq: 1, hash, calendars: [a.url, b.url] });
    expect(rowsOf(sidecar)).toEqual([
      {
        seq: 1,
        hash,
        log: "opentimestamps",
        ots: expect.any(String),
        state: "pending",
        submittedAt: expect.any(String),
        upgradedAt: null,
        bitcoinBlock: null,
        document: file,
      },
    ]);
    await expect(checkStamp(file, options)).rejects.toMatchObject({ code: "anchor-unchecked" });
    const pending = text(sidecar);
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({ code: 0, rows: [{ outcome: "pending" }] });
    expect(text(sidecar)).toBe(pending);

    mine();
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({
      code: 0,
      rows: [{ outcome: "upgraded" }],
    });
    expect(rowsOf(sidecar)).toMatchObject([
      { state: "bitcoin", bitcoinBlock: 900_000, upgradedAt: expect.any(String) },
    ]);
    expect(await checkStamp(file, options)).toMatchObject({
      hash,
      bitcoinBlock: 900_000,
      blockTime: BLOCK_TIME,
    });
    expect(await stampDocument(file, options)).toMatchObject({ seq: 1, state: "bitcoin" });

    appendFileSync(file, "!");
    await expect(checkStamp(file, options)).rejects.toMatchObject({ code: "anchor-invalid" });
    await stampDocument(file, options);
    expect(rowsOf(sidecar)).toMatchObject([{ seq: 1, hash }, { seq: 2 }]);
  });

  test("shows a calendar 32 bytes that differ each time, and the earliest of several stamps counts", async () => {
    const { file, sidecar, options, a, mine } = await stampingWorld();
    await stampDocument(file, options);
    await stampDocument(file, options);
    expect(a.submitted.map(({ length }) => length)).toEqual([32, 32]);
    expect(new Set([...a.submitted, sha256(text(file))].map(displayed)).size).toBe(3);
    mine();
    await upgradeSidecar(sidecar, options);
    expect(await checkStamp(file, options)).toMatchObject({ bitcoinBlock: 900_000 });
  });

  test.for<(typeof FAULTS)[number]>([
    ...FAULTS,
    ["claims a block at once", answering(fork(pendingAt("a"), inBlock(1))), /in Bitcoin already/],
    [
      "would use up the proof's operations",
      answering(Buffer.concat([Buffer.alloc(1000, 8), pendingAt("a")])),
      /more than 400/,
    ],
    ["would use up an upgrade's requests", answering(fork(...Array(70).fill(pendingAt("a")))), /70 pending/],
    ["promises nothing", answering(UNKNOWN_NOTARY), /no pending attestation/],
  ])("leaves out a calendar that %s, and fails if that leaves one", async ([, fault, reason]) => {
    const { file, sidecar, a, b, blocks } = await stampingWorld();
    const [bad, elsewhere] = [await calendar(blocks), await calendar(blocks)];
    bad.instead = fault(`${elsewhere.url}/digest`);
    await expect(stampDocument(file, { calendars: [a.url, `${a.url}/`, bad.url] })).rejects.toMatchObject({
      code: "stamp-failed",
      message: expect.stringMatching(reason),
    });
    expect(existsSync(sidecar)).toBe(false);
    expect(await stampDocument(file, { calendars: [a.url, bad.url, b.url] })).toMatchObject({
      calendars: [a.url, b.url],
      warnings: [expect.stringMatching(reason)],
    });
    expect(elsewhere.asked).toEqual([]);
  });

  test("gives up on a calendar that never finishes its answer", async () => {
    const { file, a } = await stampingWorld();
    a.instead = (response) => response.write("\x08");
    await expect(stampDocument(file, { calendars: [a.url], timeoutMs: 50 })).rejects.toThrow(
      /no full answer/,
    );
  });

  test("contacts nobody for a missing file, a folder, or a sidecar that is some other file", async () => {
    const { file, dir, options, a } = await stampingWorld();
    mkdirSync(join(dir, "folder"));
    for (const name of ["missing", "folder"])
      await expect(stampDocument(join(dir, name), options)).rejects.toMatchObject({ code: "cannot-begin" });
    await expect(stampDocument(file, { ...options, sidecar: file })).rejects.toThrow(/not a sidecar/);
    expect(text(file)).toBe("the report\n");
    expect(a.asked).toEqual([]);
  });
});

describe("an upgrade", () => {
  test("asks only the calendars on its allow-list, by their whole URL", async () => {
    const { sidecar, options, a } = await stampingWorld();
    const stranger = await serve((response) => response.end());
    const digest = sha256("x");
    const urls = [stranger.url, `${a.url}/admin`, `${a.url}/../x`];
    writeFileSync(sidecar, rowFor(digest, proofOf(digest, fork(...urls.map(pendingAt)))));
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({
      code: 15,
      rows: [{ outcome: "unchecked", problems: urls.map(() => expect.stringContaining("allow-list")) }],
    });
    expect([...stranger.asked, ...a.asked]).toEqual([]);
  });

  test.for<(typeof FAULTS)[number]>([
    ...FAULTS,
    ["names a block that does not hold the stamp", answering(inBlock(900_000)), /has the root/],
    ["names a block that does not exist", answering(inBlock(5)), /no header for block 5/],
  ])("stores nothing from a calendar that %s, and does with the other", async ([, fault, reason]) => {
    const { file, sidecar, options, mine, a, b } = await stampingWorld();
    await stampDocument(file, options);
    mine();
    const elsewhere = await serve(a.honest);
    a.instead = b.instead = fault(elsewhere.url);
    const before = text(sidecar);
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({ code: 15 });
    expect(text(sidecar)).toBe(before);
    b.instead = undefined;
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({
      code: 0,
      rows: [{ outcome: "upgraded", problems: [expect.stringMatching(reason)] }],
    });
    expect(await checkStamp(file, options)).toMatchObject({ bitcoinBlock: 900_001 });
    expect(elsewhere.asked).toEqual([]);
  });

  test("records no block while the block source cannot confirm it", async () => {
    const { file, sidecar, options, mine, blocks } = await stampingWorld();
    await stampDocument(file, options);
    mine();
    blocks.instead = (response) => response.writeHead(503).end();
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({ ok: false, code: 15 });
    expect(rowsOf(sidecar)).toMatchObject([{ state: "pending", bitcoinBlock: null }]);
  });

  test("waits for a calendar that hangs once, and not for each row", async () => {
    const { file, sidecar, options, a } = await stampingWorld();
    for (let i = 0; i < 3; i++) await stampDocument(file, { calendars: [a.url] });
    a.instead = () => {};
    const { rows } = await upgradeSidecar(sidecar, { ...options, timeoutMs: 50 });
    expect(rows.map(({ problems }) => problems.join().match(/no full answer|earlier/)?.[0])).toEqual([
      "no full answer",
      "earlier",
      "earlier",
    ]);
  });

  test("goes on past a false row and a torn one, and keeps both, and members that it does not know", async () => {
    const { file, sidecar, options, mine } = await stampingWorld();
    const foreign = `${rowFor(sha256("x"), proofOf(sha256("y"), pendingAt("a"))).replace(",", " , ")}{"seq":2,"ha`;
    writeFileSync(sidecar, foreign);
    await stampDocument(file, options);
    writeFileSync(sidecar, text(sidecar).replace('"document"', '"note":"mine","document"'));
    mine();
    expect(await upgradeSidecar(sidecar, options)).toMatchObject({
      code: 14,
      rows: [{ outcome: "invalid" }, { outcome: "upgraded" }],
      warnings: [expect.stringContaining("line 2")],
    });
    expect(text(sidecar).startsWith(`${foreign}\n`)).toBe(true);
    expect(text(sidecar)).toMatch(/"state":"bitcoin".*"note":"mine"/);
  });
});

describe("a sidecar", () => {
  test("loses no row to stamps that overlap each other and an upgrade", async () => {
    const { file, sidecar, options, mine, blocks } = await stampingWorld();
    await stampDocument(file, options);
    mine();
    let stamps: Promise<unknown> | undefined;
    blocks.instead = async (...args) => {
      stamps ??= Promise.all(Array.from({ length: 5 }, () => stampDocument(file, options)));
      await stamps;
      blocks.honest(...args);
    };
    await upgradeSidecar(sidecar, options);
    expect(rowsOf(sidecar).map(({ seq, state }) => `${seq} ${state}`)).toEqual([
      "1 bitcoin",
      ...[2, 3, 4, 5, 6].map((seq) => `${seq} pending`),
    ]);
  });

  test("keeps its permissions, and stays a link if it is one", async () => {
    const { file, sidecar, dir, options } = await stampingWorld();
    const real = join(dir, "real.jsonl");
    await stampDocument(file, { ...options, sidecar: real });
    chmodSync(real, 0o600);
    symlinkSync(real, sidecar);
    await stampDocument(file, options);
    expect([lstatSync(sidecar).isSymbolicLink(), statSync(real).mode & 0o777, rowsOf(real).length]).toEqual([
      true,
      0o600,
      2,
    ]);
  });
});

describe("a checkpoint", () => {
  test("is fetched, saved, stamped and checked", async () => {
    const [{ dir, options, mine, a }, { policy, url }] = [await stampingWorld(), await servedLog()];
    const [file, log] = [join(dir, "checkpoint"), policy.logs[0] as TrustedLog];
    a.instead = (response) => response.writeHead(500).end();
    await expect(stampNewestCheckpoint(file, log, options)).rejects.toMatchObject({ code: "stamp-failed" });
    a.instead = undefined;
    const stamp = await stampNewestCheckpoint(file, log, options);
    expect(stamp).toMatchObject({ checkpoint: { log: url }, warnings: [] });
    await expect(stampNewestCheckpoint(file, log, options)).rejects.toMatchObject({ code: "file-exists" });
    expect(await stampCheckpoint(file, policy, options)).toMatchObject({ hash: stamp.hash, seq: 2 });
    mine();
    await upgradeSidecar(stamp.sidecar, options);
    expect(await checkStamp(file, options)).toMatchObject({ ok: true, hash: stamp.hash });
  });

  test("is not stamped without its log's signature and its quorum", async () => {
    const { dir, file, options, a } = await stampingWorld();
    const bare = (note: string) => `${note.split("\n").slice(0, 5).join("\n")}\n`;
    const log = await servedLog({
      wrap: (api) => ({ ...api, checkpoint: async () => bare(await api.checkpoint()) }),
    });
    await expect(
      stampNewestCheckpoint(join(dir, "new"), log.policy.logs[0] as TrustedLog, options),
    ).rejects.toThrow(/lacks the quorum/);
    const note = await log.api.checkpoint();
    for (const [contents, reason] of [
      [bare(note), /lacks the quorum/],
      [note.replace(/\n\d+\n/, "\n77\n"), /does not verify/],
      [note.replaceAll("\n", "\r\n"), /CRLF/],
      ["the report\n", /not a checkpoint/],
    ] as const) {
      writeFileSync(file, contents);
      await expect(stampCheckpoint(file, log.policy, options)).rejects.toThrow(reason);
    }
    expect(a.asked).toEqual([]);
  });
});
