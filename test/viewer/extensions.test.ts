import { expect, test } from "vitest";
import { toText } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { serveViewer } from "../../viewer/serve.ts";
import { every } from "../heartbeats/anchored.ts";
import { SERVICE, testNotary } from "../support/notaries.ts";
import { newTab, textOf } from "./browser.ts";

test("the page shows heartbeats, recipients and a private lookup's crowd, and makes no evidence that would undo it", async (context) => {
  const { page } = await newTab(context);
  const { dir, log, notary, issue } = await testNotary();
  const { publicKey } = x25519KeyPair();
  const token = issue({ ...every(600), recipients: [publicKey] });
  await notary.wrap("refund", () => "done")({}, { token });
  await notary.flush(30_000);
  const options = { dir, policy: log.policy, connect: log.connect, ownerStore: false } as const;
  const viewer = await serveViewer(options, { tokens: [token], hideAmong: 2 });
  context.onTestFinished(viewer.close);
  await page.goto(viewer.url);

  await textOf(page.getByRole("region", { name: "Heartbeats" })).toContain(
    `${SERVICE}: 1 heartbeat for 1 token`,
  );
  await textOf(page.getByRole("list", { name: "Logs" })).toContain("hidden among 1 token");
  await page.getByText("refund", { exact: true }).click();
  await textOf(page.getByRole("list", { name: "Checks" })).toContain(
    `Also readable by: ${toText(publicKey, "base64url")}`,
  );

  const { origin, hash } = new URL(viewer.url);
  const headers = { authorization: `Bearer ${hash.slice(1)}` };
  const reply = await fetch(`${origin}/api/evidence`, { method: "POST", headers, body: "[0]" });
  expect([reply.status, await reply.text()]).toEqual([
    422,
    expect.stringContaining("cannot be made with --private"),
  ]);
});
