import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import type { Connect } from "../../src/client/log-api.ts";
import { toHex } from "../../src/crypto/bytes.ts";
import type { SelloError } from "../../src/error.ts";
import { generateKey, readOwnerKey, readSigningKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { EMPTY_REGISTRY, type Registry, withKey } from "../../src/identity/registry.ts";
import { writeSignedRegistry } from "../../src/identity/registry-source.ts";
import { issueToken, type TokenRequest } from "../../src/identity/token.ts";
import { reconstruct } from "../../src/owner/index.ts";
import { hashAction } from "../../src/receipt/action-hash.ts";
import { openNotary } from "../../src/service/open-notary.ts";
import type { NotaryOptions } from "../../src/service/options.ts";
import type { Policy } from "../../src/tlog/policy.ts";
import { testLog } from "./logs.ts";
import { signRegistry } from "./registries.ts";
import { tempDir } from "./temp-dir.ts";

export const SERVICE = "payments.example/mcp";

/** A value's hash as a report shows it. */
export const hashHex = (value: unknown) => toHex(hashAction(value));

type Logs = { policy: Policy; policyText?: string; connect?: Connect };

/**
 * A Sello directory with every role's key and a signed registry, and the owner's view of it.
 * Given a `servedLog()`, another process can use the directory with `SELLO_DIR` alone.
 */
export async function testDirectory(log: Logs) {
  const dir = tempDir();
  const path = (role: string) => join(dir, `${role}.key.json`);
  await Promise.all(
    (["owner", "service", "issuer", "root"] as const).map((role) =>
      writeKeyFiles(path(role), generateKey(role, role === "service" ? { service: SERVICE } : {})),
    ),
  );
  const keys = {
    owner: await readOwnerKey(path("owner")),
    service: await readSigningKey(path("service"), "service"),
    issuer: await readSigningKey(path("issuer"), "issuer"),
    root: await readSigningKey(path("root"), "root"),
  };
  const registry = withKey(EMPTY_REGISTRY, SERVICE, keys.service);
  const writeRegistry = (next: Registry) =>
    writeSignedRegistry(join(dir, "registry.json"), signRegistry(next, keys.root));
  await writeRegistry(registry);
  if (log.policyText) writeFileSync(join(dir, "log.policy"), log.policyText);

  const issued: string[] = [];
  /** Another token of the same owner, such as `issue({ lifetimeSeconds: -1 })`. */
  const issue = (request: Partial<TokenRequest> = {}) => {
    issued.push(issueToken({ issuerKey: keys.issuer, ownerKey: keys.owner.publicKey, ...request }));
    return issued.at(-1) as string;
  };
  /** The owner's report on what is published, by default for every token issued here. */
  const report = (tokens: readonly string[] = issued) =>
    reconstruct({ dir, policy: log.policy, connect: log.connect, ownerStore: false, tokens });

  /** One row a receipt, in the order in which their calls ended. It fails the test unless the report is clean. */
  async function receipts(tokens?: readonly string[]) {
    const { events, rejected, findings } = await report(tokens);
    expect({ rejected, findings }).toEqual({ rejected: [], findings: [] });
    const rows = events.flatMap(({ receipts, ...event }) =>
      receipts.map(({ log, index, fields }) => {
        const own = fields[event.service] as Record<string, unknown>;
        return { ...event, log, index, fields: own, seq: own["sello.seq"] as number };
      }),
    );
    return rows.sort((a, b) => a.seq - b.seq || a.index - b.index);
  }

  return { dir, keys, registry, writeRegistry, token: issue(), issue, report, receipts };
}

/**
 * A notary on a log in this process, closed when the current test ends. `receipts` and `report`
 * flush it first, and `errors` collects what it reports.
 *
 * @example
 * const { notary, token, receipts } = await testNotary();
 * await notary.wrap("echo", (input) => input)("hi", { token });
 * expect(await receipts()).toMatchObject([{ actionType: "echo", status: "success", inputHash: hashHex("hi") }]);
 */
export async function testNotary({ log: given, ...overrides }: NotaryOptions & { log?: Logs } = {}) {
  const log = given ?? (await testLog());
  const directory = await testDirectory(log);
  const errors: SelloError[] = [];
  /** Another notary with the same files and outbox. */
  async function open(more: NotaryOptions = {}) {
    const opened = await openNotary({
      dir: directory.dir,
      policy: log.policy,
      connect: log.connect,
      registry: [join(directory.dir, "registry.json")],
      onError: (error) => errors.push(error),
      ...overrides,
      ...more,
    });
    onTestFinished(() => opened.close(0));
    return opened;
  }
  const notary = await open();
  const flushed =
    <T>(read: (tokens?: readonly string[]) => Promise<T>) =>
    async (tokens?: readonly string[]) => {
      await notary.flush(30_000);
      return read(tokens);
    };
  return {
    ...directory,
    notary,
    log,
    errors,
    open,
    report: flushed(directory.report),
    receipts: flushed(directory.receipts),
  };
}
