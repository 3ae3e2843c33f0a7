import { createHash } from "node:crypto";
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openLogStore } from "../../log-server/store/open.ts";
import { openWitnessStore } from "../../log-server/witness/open-store.ts";
import { openCanary } from "../../src/canary/index.ts";
import { openChain } from "../../src/conarium/index.ts";
import { revokeInRegistry } from "../../src/identity/registry-edit.ts";
import { openNotary, readSigningKey, SelloError } from "../../src/index.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { unpack } from "../fixtures/archive.ts";
import { sharedCluster } from "../support/postgres.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

const newDatabase = sharedCluster();
const UPGRADE = "upgrade sello-receipts";
const TOO_NEW = { code: "store-format", message: expect.stringMatching(`99.*${UPGRADE}`) };

/** A released directory in which one file now names version 99. */
function withNewer(file: string) {
  const dir = tempDir();
  unpack("extensions-1", dir);
  unpack("core-1", dir);
  const path = join(dir, file);
  const text = readFileSync(path, "utf8");
  const newer = text.replace(/(sello[ -][a-z -]+[ /]|conarium-receipt\/0\.)\d+/g, (_, name) => `${name}99`);
  expect(newer).not.toBe(text);
  writeFileSync(path, newer);
  return dir;
}

/** Every name under a folder, with a hash of each file. `only` leaves out stores that a command may rightly open. */
function contentsOf(folder: string, only = "") {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();
  return names
    .filter((name) => name.startsWith(only))
    .map((name) => {
      const path = join(folder, name);
      return [name, statSync(path).isFile() && createHash("sha256").update(readFileSync(path)).digest("hex")];
    });
}

test.for([
  ["log-store/FORMAT", "log serve --port 0", "store-format"],
  ["log-store/FORMAT", "log export export", "store-format"],
  ["log-store/FORMAT", "log restore export", "store-format"],
  ["witness-store/FORMAT", "witness serve --port 0 --witness-key plain.key.json", "store-format"],
  ["outbox/FORMAT", "outbox retry", "store-format"],
  ["owner-store/FORMAT", "reconstruct", "store-format"],
  ["owner-store/FORMAT", "verify evidence.json", "store-format"],
  ["audit-store/FORMAT", "log audit export", "store-format"],
  ["export/FORMAT", "log export export", "export-format", "export"],
  ["export/FORMAT", "log restore export --store new-store", "export-format"],
  ["evidence.json", "verify evidence.json", "evidence-version", "evidence.json"],
  ["fork.json", "verify fork.json", "evidence-version"],
])("with a newer %s, sello %s says to upgrade and changes nothing", async ([file, command, code, only]) => {
  const dir = withNewer(file);
  const before = contentsOf(dir, only);
  const result = await sello([...command.split(" "), "--dir", "."], { cwd: dir });
  expect(result).toMatchObject({ code: 2, stdout: "" });
  expect(result.stderr).toMatch(new RegExp(`99.*${UPGRADE}.*\\[${code}\\]`));
  expect(contentsOf(dir, only)).toEqual(before);
});

const unreachable = () => Promise.reject(new SelloError("unreachable", "no log runs in this test"));
const noLog = {
  append: unreachable,
  lookup: unreachable,
  checkpoint: unreachable,
  checkpointCovering: unreachable,
  tile: unreachable,
};
const notary = (dir: string) => openNotary({ dir, connect: () => noLog, onError() {} });
async function chain(dir: string) {
  const writer = await openChain({ path: join(dir, "chain.jsonl"), key: join(dir, "service.key.json") });
  const policy = { id: "p", version: "1" };
  await writer
    .append({ actor: { id: "gateway" }, tool: "query", target: "crm", policy })
    .finally(writer.close);
}

test.for([
  ["outbox/FORMAT", notary],
  ["outbox/anchored/FORMAT", notary, "outbox/anchored"],
  ["canary-store/FORMAT", (dir: string) => openCanary({ dir })],
  ["chain.jsonl.writers/FORMAT", chain],
] as const)(
  "with a newer %s, the library says to upgrade and changes nothing",
  async ([file, open, only]) => {
    const dir = withNewer(file);
    const before = contentsOf(dir, only);
    await expect(open(dir)).rejects.toMatchObject(TOO_NEW);
    expect(contentsOf(dir, only)).toEqual(before);
  },
);

test("a chain that ends in a newer receipt is not called damaged, and is not added to", async () => {
  const dir = withNewer("chain.jsonl");
  const outsideItsLock = () => contentsOf(dir).filter(([name]) => !`${name}`.includes(".writers/"));
  const before = outsideItsLock();
  await expect(chain(dir)).rejects.toMatchObject(TOO_NEW);
  expect(outsideItsLock()).toEqual(before);
});

test("keys, policies and registries name no version, and are refused by what is unknown in them", async () => {
  const dir = tempDir();
  unpack("core-1", dir);
  const at = (name: string) => join(dir, name);
  const root = await readSigningKey(at("root.key.json"), "root");
  const edited = (name: string, members: object) => {
    const text = JSON.stringify({ ...JSON.parse(readFileSync(at(name), "utf8")), ...members });
    writeFileSync(at(name), text);
    return Buffer.from(text);
  };
  edited("service.key.json", { kty: "AKP", crv: undefined });
  const signature = root.sign(edited("registry.json", { version: 99 }));
  writeFileSync(at("registry.json.sig"), Buffer.from(signature).toString("base64url"));
  appendFileSync(at("log.policy"), "version 99\n");

  const before = contentsOf(dir);
  await expect(readSigningKey(at("service.key.json"), "service")).rejects.toThrow("is not an Ed25519 key");
  await expect(readPolicy(at("log.policy"))).rejects.toThrow("line 7: a line begins with");
  await expect(revokeInRegistry(at("registry.json"), root, "test-only-service", 0)).rejects.toThrow(
    'entry "version"',
  );
  // The edit's lock is taken before the registry is read, and holds no data.
  rmSync(join(dir, ".registry.json.writers"), { recursive: true });
  expect(contentsOf(dir)).toEqual(before);
});

test.for([
  ["log", openLogStore],
  ["witness", openWitnessStore],
] as const)(
  "a newer %s in PostgreSQL is refused, and no row or table changes",
  async ([kind, open], context) => {
    const { url, sql } = await newDatabase(context);
    const dir = tempDir();
    unpack("core-1", dir);
    await sql(readFileSync(join(dir, "log-and-witness.sql"), "utf8"));
    // A newer version may well have dropped a table, which must not be made again.
    await sql(
      `UPDATE sello_${kind}.format SET version = 99; ALTER TABLE sello_${kind}.state RENAME TO status`,
    );
    const dump = async () => {
      const [{ hash }] = await sql("SELECT md5(database_to_xml(true, false, '')::text) AS hash");
      return { hash, relations: await sql("SELECT oid, relname FROM pg_class ORDER BY oid") };
    };
    const before = await dump();
    await expect(open(url)).rejects.toMatchObject(TOO_NEW);
    expect(await dump()).toEqual(before);
  },
);
