import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openRegistry } from "../../src/identity/registry-source.ts";
import { listen } from "../../src/io/listen.ts";
import { envelope } from "../log/fixtures.ts";
import { gate, PATIENT, rig } from "../log/rig.ts";
import { tempDir } from "../support/temp-dir.ts";
import { registerService } from "./registered.ts";

test("a registry URL that hangs does not hold up appends, and its news counts when it comes", async () => {
  const dir = tempDir();
  const { key, revoke } = await registerService(dir);
  let answering: Promise<void> | undefined;
  const site = await listen({
    async fetch(request) {
      await answering;
      return new Response(readFileSync(join(dir, new URL(request.url).pathname)));
    },
  });
  onTestFinished(site.close);
  const registry = await openRegistry({ dir, registry: [`${site.url}/registry.json`] });
  const log = await rig().open({ registry });
  const send = async () => (await log.append([envelope({ key })])).results[0];

  const hang = gate();
  answering = hang.opened;
  const refreshed = vi.fn();
  registry.current(0).then(refreshed);
  expect(await send()).toHaveProperty("index");
  // The copy is now due to be read again.
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 120_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await send()).toHaveProperty("index");
  expect(refreshed).not.toHaveBeenCalled();

  await revoke();
  hang.open();
  await expect.poll(send, PATIENT).toMatchObject({ code: "key-revoked" });
});
