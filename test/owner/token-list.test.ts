import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { toHex } from "../../src/crypto/bytes.ts";
import { recordToken } from "../../src/identity/record-token.ts";
import { parseToken, tokenReferences } from "../../src/identity/token.ts";
import { readTokenList } from "../../src/identity/token-file.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast } from "../support/trails.ts";

const { token, reference, issue } = cast();
const hex = toHex(reference);

function saved(text: string) {
  const path = join(tempDir(), "list");
  writeFileSync(path, text);
  return path;
}

test("a list reads the same however it was saved", async () => {
  const clean = await readTokenList([saved(`${token} night shift\n${hex}\n`)]);
  expect(clean).toEqual({ tokens: [{ token, agent: "night shift" }], references: [{ reference: hex }] });
  const messy = `\uFEFF# mine\r\n\r\n  Bearer ${token}\t night shift \r\n ${hex.toUpperCase()} \r\n\r\n`;
  expect(await readTokenList([saved(messy)])).toEqual(clean);
});

test("a folder is read whole, under its label", async () => {
  const dir = tempDir();
  mkdirSync(join(dir, "may"));
  writeFileSync(join(dir, "may", "a.jwt"), token);
  writeFileSync(join(dir, "b"), `${hex} own`);
  writeFileSync(join(dir, ".gitignore"), "*");
  expect(await readTokenList([`billing=${dir}`])).toEqual({
    tokens: [{ token, agent: "billing" }],
    references: [{ reference: hex, agent: "own" }],
  });
});

test.each([
  ["a short reference", hex.slice(1)],
  ["two tokens on a line", `${token} ${issue()}`],
  ["a token broken by a space", `${token.slice(0, -42)} ${token.slice(-42)}`],
  ["a record that is not one", `{"access_token":"${token}"}`],
])("%s is refused by its line, without being echoed", async (_, line) => {
  const { message } = await readTokenList([saved(`${hex}\n${line}`)]).catch((thrown) => thrown);
  expect(message).toMatch(/line 2/);
  expect(message).not.toContain("eyJ");
});

test("a token where a path belongs is not echoed", async () => {
  const error = await readTokenList([`Bearer ${token}`]).catch((thrown) => thrown);
  expect([error.code, error.message.includes("eyJ")]).toEqual(["usage", false]);
});

test("an issuer's records keep the twin, the logs and the label, and not the token", async () => {
  const path = saved(hex);
  const logs = ["https://log.test/api"];
  const signed = await new SignJWT({ sello_logs: logs, sub: "billing" })
    .setProtectedHeader({ alg: "ES256" })
    .sign((await generateKeyPair("ES256")).privateKey);
  await Promise.all(
    [signed, ...Array.from({ length: 20 }, () => issue())].map((each) => recordToken(path, each)),
  );
  const { references } = await readTokenList([path]);
  expect(references).toHaveLength(23);
  expect(references.filter(({ agent }) => agent)).toEqual(
    tokenReferences(parseToken(signed)).map((each) => ({ reference: toHex(each), agent: "billing", logs })),
  );
  expect(readFileSync(path, "utf8")).not.toContain("eyJ");
});

test("a token whose alg is not text is read like one of any unknown algorithm", async () => {
  const header = Buffer.from('{"alg":{"toString":0}}').toString("base64url");
  const odd = token.replace(/^[^.]+/, header);
  expect((await readTokenList([saved(odd)])).tokens).toEqual([{ token: odd }]);
});

test("a line whose token is missing after Bearer is not taken for a comment", async () => {
  await expect(readTokenList([saved(`${hex}\nBearer  # night shift\n`)])).rejects.toThrow(/line 2/);
});
