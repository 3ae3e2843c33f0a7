import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { kidHex } from "../../src/identity/registry.ts";
import { openNotary, parsePolicy, readSigningKey, signingKey, withKey } from "../../src/index.ts";
import { servedLog, testLog } from "../support/logs.ts";
import { SERVICE, testDirectory, testNotary } from "../support/notaries.ts";
import { withRevocation } from "../support/registries.ts";

const PATIENT = { timeout: 30_000 };

test("a notary does not start with a key or a policy whose receipts would be lost", async () => {
  const log = await servedLog();
  const { dir, keys, registry, writeRegistry } = await testDirectory(log);
  for (const [options, code] of [
    [{ serviceKey: signingKey("unknown") }, "key-unregistered"],
    [{ serviceKey: signingKey(keys.service.kid) }, "key-unregistered"],
    [{ service: "another" }, "service-mismatch"],
    [{ serviceKey: signingKey("nameless"), registry: [] }, "service-missing"],
    [{ serviceKey: join(dir, "service.pub.json") }, "key-invalid"],
    [{ policy: parsePolicy(log.policyText.replace("quorum auditors", "quorum none")) }, "policy-invalid"],
    [{ maxPendingBytes: Number.NaN }, "usage"],
  ] as const) {
    await expect(openNotary({ dir, ...options })).rejects.toMatchObject({ code });
  }
  await writeRegistry(withRevocation(registry, kidHex(keys.service.kid), Date.now()));
  await expect(openNotary({ dir })).rejects.toMatchObject({ code: "key-revoked" });
});

test("the identifier is the option's, else the variable's, else the key file's, else the registry's", async () => {
  const { open, keys } = await testNotary();
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await open({ serviceKey: { ...keys.service, service: undefined } as never })).service).toBe(
    SERVICE,
  );
  expect((await open({ registry: [] })).service).toBe(SERVICE);
  vi.stubEnv("SELLO_SERVICE", "from-variable");
  expect((await open({ registry: [] })).service).toBe("from-variable");
  expect((await open({ registry: [], service: "from-option" })).service).toBe("from-option");
});

test("a rotation takes up only a registered key, and a running call finishes under it", async () => {
  const { notary, token, registry, writeRegistry, receipts, keys } = await testNotary();
  await notary.wrap("pay", () => 1)(1, { token });
  const call = await notary.begin({ token, actionType: "pay" });
  const next = signingKey("next");
  await expect(notary.rotateKey(next)).rejects.toMatchObject({ code: "key-unregistered" });
  await writeRegistry(withKey(registry, SERVICE, next));
  await notary.rotateKey(next);
  await call.finish({ status: "success" });
  expect((await receipts()).map(({ kid }) => kid)).toEqual([keys.service.kid, "next"].map(kidHex));
});

test("a key that is revoked in service stops calls, until its file is replaced", async () => {
  const { notary, token, dir, registry, writeRegistry, receipts, keys } = await testNotary({
    log: await testLog(),
  });
  await writeKeyFiles(join(dir, "next.key.json"), generateKey("service", { kid: "next" }));
  const both = withKey(registry, SERVICE, await readSigningKey(join(dir, "next.key.json"), "service"));
  await writeRegistry(withRevocation(both, kidHex(keys.service.kid), Date.now() + 60_000));
  // This reads the registry now, which would otherwise take a minute.
  await expect(notary.rotateKey()).rejects.toMatchObject({ code: "key-revoked" });
  const attempt = () =>
    notary
      .wrap("pay", () => "paid")(1, { token })
      .catch(({ code }) => code);
  await expect.poll(attempt, { ...PATIENT, interval: 200 }).toBe("key-revoked");
  renameSync(join(dir, "next.key.json"), join(dir, "service.key.json"));
  await expect.poll(attempt, PATIENT).toBe("paid");
  expect((await receipts()).at(-1)?.kid).toBe(kidHex("next"));
});
