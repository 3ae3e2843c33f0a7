import { expect, test } from "vitest";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { issueToken } from "../../src/identity/token.ts";
import { withoutSecrets } from "../../src/io/secrets.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

const token = issueToken({ issuerKey: signingKey("issuer"), ownerKey: x25519KeyPair().publicKey });
const url = "postgres://sello:hunter2@db.example/sello";

test.each([
  ["a misspelt flag", ["log", "serve", "--stor=hunter2"], "unknown option '--stor=…'"],
  ["an option's bad value", ["witness", "serve", "--port", url], "postgres://sello:…@db.example"],
  ["a command's place", ["token", token], "unknown command '(a token)'"],
  ["a file's place", ["verify", token], "evidence at (a token)"],
  ["a chain's place", ["conarium", "verify", token, "--pubkey", url, "--json"], "sello:"],
])("a secret in %s is not repeated", async (_, args, said) => {
  const { code, stdout, stderr } = await sello(args, { cwd: tempDir() });
  expect(code).toBeGreaterThan(1);
  expect(stderr).toContain(said);
  for (const secret of ["hunter2", ...token.split(".").slice(1)])
    expect(stdout + stderr).not.toContain(secret);
});

test.each([
  ["at postgres://a:b@c/d#e@host/db.", "at postgres://a:…@host/db."],
  ["at /srv/postgres:/a:b@host/db", "at /srv/postgres:/a:…@host/db"],
  ["postgres://host/db?password=b&user=a", "postgres://host/db?password=…&user=a"],
  ["host=db password='b c' user=a", "host=db password=… user=a"],
  ["https://log.example:8443/api and a@b.example", "https://log.example:8443/api and a@b.example"],
  ["write postgres://user:password@host:port/database", "write postgres://user:password@host:port/database"],
])("%s reads as %s", (message, shown) => expect(withoutSecrets(message)).toBe(shown));
