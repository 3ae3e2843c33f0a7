import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { issueToken } from "../../src/identity/token.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { digest, hex } from "../receipt/fixtures.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

async function directory() {
  const dir = tempDir();
  const owner = generateKey("owner");
  await writeKeyFiles(join(dir, "owner.key.json"), owner);
  await writeKeyFiles(join(dir, "issuer.key.json"), generateKey("issuer"));
  const token = (args: string[], input = "") => sello(["token", ...args, "--dir", dir], { input });
  return { dir, owner, token };
}

const foreign = (claims = {}) =>
  issueToken({ issuerKey: signingKey("other"), ownerKey: x25519KeyPair().publicKey, claims });

test("an issued token names the policy's logs, is kept private and never replaced, and inspects as valid", async () => {
  const { dir, owner, token } = await directory();
  const vkey = formatVkey(noteKey("log.example/api", "log", signingKey("").publicKey));
  writeFileSync(join(dir, "log.policy"), `log ${vkey}\nquorum none\n`);
  const out = join(dir, "token.jwt");
  const issue = ["issue", "--sub", "agent-7", "--aud", "shop", "--expires-in", "8h", "--out", out];
  expect(await token(issue)).toEqual({ code: 0, stdout: `token  ${out}\n`, stderr: "" });
  const text = readFileSync(out, "utf8").trim();
  expect(statSync(out).mode & 0o777).toBe(0o600);
  expect(await token(issue)).toMatchObject({ code: 2, stderr: expect.stringContaining("[file-exists]") });

  const { code, stdout } = await token(["inspect", "--json"]);
  const report = JSON.parse(stdout);
  expect([code, report.signature, report.reference, report.problems]).toEqual([
    0,
    "valid",
    hex(digest(text)),
    [],
  ]);
  expect(report.claims).toMatchObject({
    sub: "agent-7",
    aud: "shop",
    exp: report.claims.iat + 8 * 3600,
    owner_hpke_pk: owner.x,
    sello_logs: ["https://log.example/api"],
  });
  expect(stdout).not.toContain(text.slice(-86));
});

test("without a policy, only the token goes to standard output", async () => {
  const { token } = await directory();
  expect(await token(["issue"])).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^[\w-]+\.[\w-]+\.[\w-]+\n$/),
    stderr: expect.stringContaining("leaves the choice of log"),
  });
});

test("another issuer's token is found out, and its claims cannot drive the terminal", async () => {
  const { token } = await directory();
  const { code, stdout } = await token(
    ["inspect", "-"],
    `Bearer ${foreign({ sub: "\u001b[2J\nsignature valid" })}\r\n`,
  );
  expect(code).toBe(3);
  expect(stdout.match(/^signature +\S+ \S+/gm)).toEqual(["signature        NOT VALID"]);
  expect(stdout).not.toContain("\u001b");
});

test("with no issuer's key, inspect says that the claims prove nothing", async () => {
  const { code, stdout } = await sello(["token", "inspect", "-"], {
    cwd: tempDir(),
    input: foreign({ exp: 1 }),
  });
  expect(code).toBe(0);
  expect(stdout).toContain("not checked");
  expect(stdout).toContain("1970-01-01T00:00:01Z (expired)");
});
