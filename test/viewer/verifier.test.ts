import { createPublicKey } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, type TestContext, test } from "vitest";
import { pageHtml } from "#pages";
import { generateKey } from "../../src/identity/key-file.ts";
import { kidHex } from "../../src/identity/registry.ts";
import { makeEvidence } from "../../src/owner/evidence/make.ts";
import { testLog } from "../support/logs.ts";
import { signRegistry, withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { newTab, textOf, textsOf } from "./browser.ts";
import { AWKWARD_ACTIONS, rootKey, scene } from "./scene.ts";

type Files = Record<string, string | Uint8Array>;

/** The verifier, opened from a file with no network, and a log that holds the awkward actions. */
async function verifier(context: TestContext) {
  const { page, requests } = await newTab(context, { offline: true });
  const path = join(tempDir(), "verify.html");
  writeFileSync(path, await pageHtml("verifier"));
  await page.goto(pathToFileURL(path).href);

  const who = await scene();
  await who.publish(...Object.keys(AWKWARD_ACTIONS).map((action) => who.receipt(action)));
  const root = rootKey();
  const signed = (registry = who.registry) => {
    const { bytes, signature } = signRegistry(registry, root);
    return { "registry.json": bytes, "registry.json.sig": signature };
  };
  const trust = { "log.policy": who.log.policyText, ...signed(), "root.pub.json": root.jwk };

  async function drop(zone: string, files: Files) {
    const entries = Object.entries(files).map(([name, data]) => [name, [...Buffer.from(data)]]);
    const dataTransfer = await page.evaluateHandle((entries) => {
      const transfer = new DataTransfer();
      for (const [name, bytes] of entries) transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    }, entries);
    await page.getByRole("region", { name: zone }).dispatchEvent("drop", { dataTransfer });
  }
  const { events } = await who.report(who.log.policy);
  return {
    ...who,
    page,
    requests,
    root,
    signed,
    trust,
    evidence: await makeEvidence(who.options, events[0].receipts),
    dropTrust: (files: Files) => drop("Whom you trust", files),
    dropEvidence: (file: Files[string]) => drop("2. The evidence", { "evidence.json": file }),
    verdict: () => textOf(page.getByRole("region", { name: "Verdict" })),
  };
}

test("evidence downloaded from the viewer verifies offline, as text, with its limits stated", async (context) => {
  const { page, requests, view, trust, dropTrust, verdict } = await verifier(context);
  const { page: viewer } = await newTab(context);
  await viewer.goto((await view()).url);
  await viewer.getByRole("button", { name: "Choose all" }).click();
  const downloading = viewer.waitForEvent("download");
  await viewer.getByRole("button", { name: "Evidence for 4 chosen" }).click();
  const path = await (await downloading).path();

  await dropTrust(trust);
  const choosing = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Choose the evidence" }).press("Enter");
  await (await choosing).setFiles(path);
  await verdict().toMatch(/^The evidence verifies4 of 4/);
  await textsOf(page.getByRole("heading", { level: 3 })).toEqual(Object.values(AWKWARD_ACTIONS));
  await textOf(page.locator("main")).toMatch(/not show whose agent acted.*not show what was left out/);
  expect(await page.locator("img").count()).toBe(0);
  expect(requests.map(({ url }) => url)).toEqual([page.url()]);
});

test("a changed byte in the receipt, its secret or its proof fails, and shows none of the contents", async (context) => {
  const { page, evidence, trust, dropTrust, dropEvidence, verdict } = await verifier(context);
  const text = new TextDecoder().decode(evidence);
  const [{ leaf, secret, latest }] = JSON.parse(text).receipts;
  await dropTrust(trust);
  for (const part of [leaf, secret, latest.hashes]) {
    await dropEvidence(evidence);
    await verdict().toMatch(/^The evidence verifies/);
    await dropEvidence(
      text.replace(part, `${part.slice(0, 20)}${part[20] === "0" ? 1 : 0}${part.slice(21)}`),
    );
    await verdict().toMatch(/^The evidence does not verify0 of 1/);
    expect(await page.getByText("Input hash").count()).toBe(0);
  }
  await dropEvidence(text.slice(0, -20));
  await verdict().toMatch(/^Nothing was verified.*cut short/);
});

test("the verifier's own root key, registry and policy decide", async (context) => {
  const { page, evidence, trust, signed, registry, key, dropTrust, dropEvidence, verdict } =
    await verifier(context);
  await dropEvidence(evidence);
  await dropTrust({ ...trust, "root.pub.json": rootKey().jwk });
  await verdict().toMatch(/^Nothing was verified.*no trusted root signed registry.json/);
  await dropTrust({ ...trust, ...signed(withRevocation(registry, kidHex(key.kid), 0)) });
  await textOf(page.getByRole("article")).toContain("[key-revoked]");
  await dropTrust({ ...trust, "log.policy": (await testLog({ url: "https://other.test/api" })).policyText });
  await verdict().toMatch(/^Not all of the evidence could be checked/);
  // The same log name, under other keys.
  await dropTrust({ ...trust, "log.policy": (await testLog()).policyText });
  await verdict().toMatch(/^The evidence does not verify/);
});

test("trust files are known by their contents, however they were named and saved", async (context) => {
  const { page, evidence, trust, root, dropTrust, dropEvidence, verdict } = await verifier(context);
  const pem = createPublicKey({ key: JSON.parse(root.jwk), format: "jwk" }).export({
    type: "spki",
    format: "pem",
  });
  const asSaved = (text: string) => `\ufeff${text}\n\n`.replaceAll("\n", "\r\n");
  await dropEvidence(evidence);
  await dropTrust({
    a: asSaved(trust["log.policy"]),
    b: trust["registry.json"],
    c: asSaved(trust["registry.json.sig"]),
    d: asSaved(pem),
  });
  await verdict().toMatch(/^The evidence verifies/);

  const alert = page.getByRole("alert");
  await dropTrust({ "evidence.json": evidence });
  await textOf(alert).toContain("no key is ever taken from evidence");
  await dropTrust({ "root.key.json": JSON.stringify(generateKey("root")) });
  await textOf(alert).toContain("holds a private key");
  await dropTrust({ "old.json": trust["registry.json"], "new.json": trust["registry.json"] });
  await textOf(alert).toContain("give only one");
});
