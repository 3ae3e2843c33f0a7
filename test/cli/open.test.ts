import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kidHex } from "../../src/identity/registry.ts";
import { testLog } from "../support/logs.ts";
import { SERVICE, testDirectory } from "../support/notaries.ts";
import { sello } from "../support/processes.ts";
import { withRevocation } from "../support/registries.ts";
import { cast } from "../support/trails.ts";

async function scene(actionType = "refund") {
  const directory = await testDirectory(await testLog());
  const { keys, dir } = directory;
  const route = { service: SERVICE, key: keys.service, ownerKey: keys.owner.publicKey };
  const envelope = await cast().receipt(actionType, { route, fields: { order: 7 } });
  const open = (bytes: Uint8Array | string, ...flags: string[]) => {
    writeFileSync(join(dir, "receipt"), bytes);
    return sello(["open", join(dir, "receipt"), "--dir", dir, ...flags]);
  };
  return { ...directory, envelope, open };
}

test("open reads an envelope offline, and keeps its text from acting on the terminal", async () => {
  const { open, envelope } = await scene("re\u001b[2Jfund\u009b");
  const [text, json] = [await open(envelope), await open(envelope, "--json")];
  expect(text).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("does not show that the log holds it"),
  });
  expect(JSON.parse(json.stdout)).toMatchObject({
    service: SERVICE,
    actionType: "re\u001b[2Jfund\u009b",
    fields: { [SERVICE]: { order: 7 } },
  });
  expect((text.stdout + json.stdout).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});

test("open tells truncated bytes from a flipped signature, and both from a file of text", async () => {
  const { open, envelope } = await scene();
  const flipped = envelope.map((byte, i) => (i === envelope.length - 9 ? byte ^ 1 : byte));
  expect(await open(envelope.slice(0, -1))).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("envelope-malformed"),
  });
  expect(await open(flipped)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("signature-invalid"),
  });
  expect(await open(Buffer.from(envelope).toString("hex"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is text"),
  });
});

test("open cannot vouch for a receipt under a revoked key", async () => {
  const { open, envelope, writeRegistry, registry, keys } = await scene();
  await writeRegistry(withRevocation(registry, kidHex(keys.service.kid), Date.now()));
  expect(await open(envelope)).toMatchObject({ code: 4, stdout: expect.stringContaining("was revoked") });
});
