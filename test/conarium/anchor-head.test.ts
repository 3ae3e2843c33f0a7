import { appendFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stampHead } from "../../src/conarium/anchor/stamp-head.ts";
import { upgradeSidecar } from "../../src/conarium/anchor/upgrade.ts";
import { verifyChain } from "../../src/conarium/verify.ts";
import { openChain } from "../../src/conarium/writer.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { rowsOf, stampingWorld } from "./anchor-servers.ts";

const access = { actor: { id: "Zoë" }, tool: "query", target: "crm", policy: { id: "p", version: "1" } };
const text = (path: string) => readFileSync(path, "utf8");

async function chainOf(count: number) {
  const world = await stampingWorld();
  const [path, key] = [join(world.dir, "chain.jsonl"), signingKey("gateway")];
  const writer = await openChain({ path, key });
  onTestFinished(() => writer.close());
  const append = () => writer.append(access);
  const receipts = await Promise.all(Array.from({ length: count }, append));
  const verify = (target = path) =>
    verifyChain(target, { pubkey: [key], anchorCheck: true, blockSource: world.options.blockSource });
  return { ...world, path, append, receipts, verify };
}

test("a stamped head pins the chain's tail, pending and confirmed, and only its anchor changes", async () => {
  const { path, options, mine, verify, receipts } = await chainOf(3);
  const [before, { mode }] = [text(path), statSync(path)];
  const { sidecar, hash } = await stampHead(path, options);
  const anchor = JSON.stringify({ log: "opentimestamps", ref: receipts[2]?.chain.hash, state: "pending" });
  expect(text(path)).toBe(before.replace(/null}\n$/, `${anchor}}\n`));
  expect(statSync(path).mode).toBe(mode);
  expect(rowsOf(sidecar)).toMatchObject([{ seq: 3, hash }]);
  expect(rowsOf(sidecar)[0]).not.toHaveProperty("document");
  expect(await verify()).toMatchObject({ anchored: 1, tailPinned: true });
  mine();
  await upgradeSidecar(sidecar, options);
  expect(await stampHead(path, options)).toMatchObject({ state: "bitcoin" });
  expect(rowsOf(path)[2].anchor.state).toBe("bitcoin");
  expect(await verify()).toMatchObject({
    anchorSummary: "1/3 anchored, head anchored: yes",
    tailPinned: true,
  });
});

test("a writer loses no receipt that it appends during a stamp or after it", async () => {
  const { path, options, a, append, verify } = await chainOf(2);
  a.instead = async (...args) => {
    await append();
    a.honest(...args);
  };
  await stampHead(path, options);
  await append();
  expect(rowsOf(path).map(({ anchor }) => anchor !== null)).toEqual([false, true, false, false]);
  expect(await verify()).toMatchObject({ count: 4, anchored: 1, headAnchored: false, tailPinned: false });
});

test("the head of a directory is in its last file, which may be an indented array", async () => {
  const { dir, options, receipts, verify } = await chainOf(3);
  const folder = join(dir, "chain");
  mkdirSync(folder);
  writeFileSync(join(folder, "1.jsonl"), JSON.stringify(receipts[0]));
  writeFileSync(
    join(folder, "2.json"),
    `\ufeff${JSON.stringify(receipts.slice(1), null, 2).replaceAll("\n", "\r\n")}`,
  );
  expect(await stampHead(folder, options)).toMatchObject({
    seq: 3,
    sidecar: join(folder, "2.json.anchors.jsonl"),
  });
  expect(await verify(folder)).toMatchObject({ count: 3, tailPinned: true });
});

test("a head that is altered, torn, absent or anchored elsewhere is not stamped", async () => {
  const { path, options, a } = await chainOf(1);
  const sound = text(path);
  for (const [contents, code] of [
    [sound.replace("crm", "erp"), "hash-mismatch"],
    [`${sound}{"v":`, "input-invalid"],
    ["", "cannot-begin"],
    [sound.replace('"anchor":null', '"anchor":{"log":"rekor"}'), "cannot-begin"],
  ] as const) {
    writeFileSync(path, contents);
    await expect(stampHead(path, options)).rejects.toMatchObject({ code });
    expect(text(path)).toBe(contents);
  }
  expect(a.asked).toEqual([]);
});

test("a chain that is replaced during a stamp is left as it then stands", async () => {
  const { path, options, a } = await chainOf(1);
  a.instead = (...args) => {
    writeFileSync(path, "rotated\n");
    a.honest(...args);
  };
  await expect(stampHead(path, options)).rejects.toMatchObject({ code: "stamp-failed" });
  expect(text(path)).toBe("rotated\n");
});

test("the head of a file of megabytes is stamped too", async () => {
  const { path, options, verify, receipts } = await chainOf(2);
  writeFileSync(path, `${JSON.stringify(receipts[0])}${"\n".repeat(3 << 20)}`);
  appendFileSync(path, JSON.stringify(receipts[1]));
  await stampHead(path, options);
  expect(await verify()).toMatchObject({ count: 2, tailPinned: true });
});
