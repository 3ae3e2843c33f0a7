import { spawnSync } from "node:child_process";
import { createHash, generateKeyPairSync } from "node:crypto";
import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { type ChainOptions, openChain, verifyChain } from "../../src/conarium/index.ts";
import { hashArgs } from "../../src/conarium/receipt.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { FROM_SOURCE, startProgram } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { access, chainOf, jsonl, key, pubkey, save } from "./chains.ts";

const APPENDER = join(import.meta.dirname, "appender.ts");

async function open(path = join(tempDir(), "new/chain.jsonl"), signer: ChainOptions["key"] = key) {
  const writer = await openChain({ path, key: signer });
  onTestFinished(writer.close);
  return { ...writer, path };
}

async function serviceKey() {
  const path = join(tempDir(), "service.key.json");
  return { path, pubkey: [await writeKeyFiles(path, generateKey("service"))] };
}

const expectChain = async (path: string, count: number) =>
  expect(await verifyChain(path, { pubkey, strict: true, expectCount: count })).toMatchObject({ code: 0 });

describe("a receipt", () => {
  test("keeps hashes of the arguments and the answer, and neither of them", async () => {
    const { append, path } = await open();
    const receipt = await append(
      access("public.users", {
        at: new Date("2016-07-30T22:36:16.385Z"),
        actor: { id: "ada", assurance: "per-user-token" },
        args: { sql: "SELECT secret" },
        disclosed: "secret é",
        masking: { byClass: { email: 2, phone: 1 } },
        destination: "openai/gpt-x",
      }),
    );
    expect(receipt).toMatchObject({
      v: "conarium-receipt/0.4",
      id: expect.stringMatching(/^01ARYZ6S41[0-9A-HJKMNP-TV-Z]{16}$/),
      actor: { type: "user" },
      request: { argsHash: hashArgs({ sql: "SELECT secret" }) },
      policy: { decision: "partial" },
      masking: { maskedCount: 3 },
      disclosure: { hash: `sha256:${createHash("sha256").update("secret é").digest("hex")}`, bytes: 9 },
      destination: { value: "openai/gpt-x", source: "operator-declared" },
    });
    expect(readFileSync(path, "utf8")).toBe(jsonl([receipt]));
    expect(jsonl([receipt])).not.toContain("secret");
    expect(statSync(path).mode & 0o077).toBe(0);
    await expectChain(path, 1);
  });

  test("of a denial says so, and discloses nothing", async () => {
    expect(await (await open()).append(access("t", { status: "denied", disclosed: "no" }))).toMatchObject({
      policy: { decision: "deny" },
      flags: ["denied"],
      outcome: { status: "denied", denied: true },
      disclosure: { hash: null, bytes: null, source: "undeclared" },
    });
  });

  test("is of the access as it was when appended", async () => {
    const flags = ["first"];
    const written = (await open()).append(access("t", { flags }));
    flags.push("later");
    expect((await written).flags).toEqual(["first"]);
  });

  test.each([
    [{ actor: { id: "" } }, /actor.id/],
    [{ at: new Date(Number.NaN) }, /at/],
    [{ masking: { rowsReturned: 1.5 } }, /rowsReturned/],
    [{ dataRef: [] }, /dataRef/],
    [{ flags: ["x".repeat(2 ** 20)] }, /over 1048576 bytes/],
  ])("that would be wrong is refused, and costs its neighbours nothing (%#)", async (change, cause) => {
    const { append, path } = await open();
    const [before, bad, after] = [
      append(access()),
      append(access("t", change as never)),
      append(access("\ud800\n")),
    ];
    await expect(bad).rejects.toThrow(cause);
    await Promise.all([before, after]);
    await expectChain(path, 2);
  });
});

describe("a writer", () => {
  test("numbers overlapping calls in their order, and waits for them when closed", async () => {
    const { append, close, path } = await open();
    const written = Array.from({ length: 600 }, () => append(access()));
    await close();
    await expectChain(path, 600);
    expect((await Promise.all(written)).map(({ chain }) => chain.seq)).toEqual(written.map((_, i) => i + 1));
    await expect(append(access())).rejects.toMatchObject({ code: "chain-closed" });
  });

  test("shares its file with another, under any name", async () => {
    const first = await open();
    const alias = join(tempDir(), "alias.jsonl");
    symlinkSync(first.path, alias);
    const second = await open(alias);
    for (let i = 0; i < 10; i++) await Promise.all([first.append(access()), second.append(access())]);
    await first.close();
    await second.append(access());
    await expectChain(alias, 21);
  });

  test("signs with a PEM key, and may take over from another key", async () => {
    const pem = save(
      generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }),
      "k.pem",
    );
    writeFileSync(`${pem}.keyid`, "next\n");
    const { append, path } = await open(save(chainOf(2)), pem);
    expect(await append(access())).toMatchObject({ chain: { seq: 3 }, sig: { keyId: "next" } });
    expect(await verifyChain(path, { pubkey: [key, pem] })).toMatchObject({ code: 0, count: 3 });
  });

  test("refuses a chain that another key signed under its name", async () => {
    await expect(open(save(chainOf(1)), signingKey(key.kid))).rejects.toThrow(/did not sign it/);
  });

  test("does not cover for receipts removed while it is open", async () => {
    const { append, path } = await open();
    const [first] = [await append(access()), await append(access())];
    writeFileSync(path, jsonl([first]));
    await expect(append(access())).rejects.toThrow(/receipt 2 was there/);
  });
});

describe("the end of the file", () => {
  const chain = chainOf([access(), access("x".repeat(5000)), access()]);
  const [whole, last] = [jsonl(chain.slice(0, 2)), JSON.stringify(chain[2])];

  test.each([
    ["one byte", "{"],
    ["half a line", last.slice(0, 500)],
    ["all but a byte", last.slice(0, -1)],
    ["zeros from a power cut", `${last.slice(0, 9)}\0\0\0`],
  ])("is set aside if it is %s", async (_, torn) => {
    const { append, path } = await open(save(whole + torn));
    await append(access());
    await expectChain(path, 3);
    expect(readFileSync(`${path}.torn`, "utf8")).toBe(`${torn}\n`);
  });

  test.each([
    ["no line break", whole + last],
    ["CRLF and blank lines", `\ufeff${jsonl(chain).replaceAll("\n", "\r\n")}\r\n \r\n`],
  ])("is kept if it is a whole receipt with %s", async (_, text) => {
    const { append, path } = await open(save(text));
    await append(access());
    await expectChain(path, 4);
    expect(existsSync(`${path}.torn`)).toBe(false);
  });

  test.each([
    ["an array", JSON.stringify(chain)],
    ["an indented receipt", JSON.stringify(chain[0], null, 2)],
    ["an altered receipt", jsonl([{ ...chain[0], id: "other" }])],
    ["someone's notes", "buy milk"],
    ["a torn line after someone's notes", "buy milk\n{"],
  ])("is refused and left alone if it is %s", async (_, text) => {
    const path = save(text);
    await expect(open(path)).rejects.toMatchObject({ code: "chain-damaged" });
    expect(readFileSync(path, "utf8")).toBe(text);
  });
});

describe("a process that dies", () => {
  test("holding the lock, half way through a line, delays a waiting writer only until then", async () => {
    const { append, path } = await open();
    const half = JSON.stringify(await append(access())).slice(0, 400);
    const holder = startProgram(join(import.meta.dirname, "dying-holder.ts"), [path, half]);
    await holder.printed(/holding/);
    const waiting = append(access());
    expect(await Promise.race([waiting, new Promise((done) => setTimeout(done, 200, "waits"))])).toBe(
      "waits",
    );
    await holder.kill();
    expect((await waiting).chain.seq).toBe(2);
    await expectChain(path, 2);
  });

  test("among others that write the same chain loses no acknowledged receipt", async () => {
    const [path, signer] = [join(tempDir(), "chain.jsonl"), await serviceKey()];
    const lane = async () => {
      let acknowledged = "";
      for (let round = 1; round <= 3; round++) {
        const appender = startProgram(APPENDER, [path, signer.path]);
        await appender.printed(/sha256.*\n/);
        await new Promise((done) => setTimeout(done, round * 23));
        const { code, stdout } = await appender.kill();
        expect(code).toBeNull();
        acknowledged += stdout;
      }
      return acknowledged;
    };
    const acknowledged = (await Promise.all([lane(), lane()])).join("").trim().split("\n");
    const { chain } = await (await open(path, signer.path)).append(access());
    const result = await verifyChain(path, { pubkey: signer.pubkey, strict: true, expectCount: chain.seq });
    expect(result.code).toBe(0);
    const lines = readFileSync(path, "utf8").split("\n");
    for (const [seq, hash] of acknowledged.map((line) => line.split(" ")))
      expect(JSON.parse(lines[Number(seq) - 1] as string).chain.hash).toBe(hash);
  });

  test("of a disk that took part of a write leaves exactly what was acknowledged", async () => {
    const [path, signer] = [join(tempDir(), "chain.jsonl"), await serviceKey()];
    const command = [process.execPath, ...FROM_SOURCE, APPENDER, path, signer.path];
    const { stdout, stderr } = spawnSync("sh", ["-c", 'ulimit -f 1000; exec "$@"', "sh", ...command], {
      encoding: "utf8",
      env: { ...process.env, TSX_DISABLE_CACHE: "1" },
    });
    expect(stderr).toContain("check its disk");
    const expectLastHash = stdout.trim().split(" ").at(-1);
    expect((await verifyChain(path, { pubkey: signer.pubkey, expectLastHash })).code).toBe(0);
  });
});
