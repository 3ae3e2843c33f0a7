import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { recordToken } from "../../src/identity/record-token.ts";
import { kidHex, withKey } from "../../src/identity/registry.ts";
import { tokenReference } from "../../src/identity/token.ts";
import type { Report } from "../../src/owner/index.ts";
import { servedLog } from "../support/logs.ts";
import { testDirectory } from "../support/notaries.ts";
import { sello } from "../support/processes.ts";
import { withRevocation } from "../support/registries.ts";
import { cast } from "../support/trails.ts";

const HOUR = 3_600_000;
const HOURS = 30 * 24;
const AGENTS = ["billing", "research", "support"];
const SERVICES = ["bank.example", "mail.example", "shop.example"];

test("over a month of hourly tokens, references and a scan agree with each other and with the calls", async () => {
  const start = Date.now() - HOURS * HOUR;
  let clock: number | undefined = start;
  const now = () => clock ?? Date.now();
  const logs = await Promise.all(
    ["one", "two"].map((name) => servedLog({ url: `https://${name}.test/api`, bits: 8, now })),
  );
  const { dir, keys, issue, writeRegistry, registry: base } = await testDirectory(logs[0]);
  // Each log has witnesses of its own, and any two of them make a quorum for it.
  const [one, two] = logs.map(({ policyText }, i) =>
    policyText.replace(/^quorum.*/m, "").replaceAll(/ (w\d|auditors)\b/g, ` $1-${i}`),
  );
  writeFileSync(
    join(dir, "log.policy"),
    `${one}\n${two}\ngroup either any auditors-0 auditors-1\nquorum either\n`,
  );
  const signers = SERVICES.map((service) => ({ service, key: signingKey(`${service}-1`) }));
  const rotated = { service: SERVICES[0], key: signingKey("bank.example-2") };
  const revokedAt = start + (HOURS / 2) * HOUR + 1;
  const registry = [...signers, rotated].reduce((all, { service, key }) => withKey(all, service, key), base);
  await writeRegistry(withRevocation(registry, kidHex(signers[0].key.kid), revokedAt));

  const { receipt } = cast();
  const references = join(dir, "references");
  const calls: string[] = [];
  for (let day = 0; day < HOURS / 24; day++) {
    const envelopes: Uint8Array[][] = [[], []];
    const recording: Promise<void>[] = [];
    for (let hour = day * 24; hour < (day + 1) * 24; hour++) {
      const [agent, log] = [AGENTS[hour % 3], hour % 2];
      const token = issue({ logs: [logs[log].url] });
      recording.push(recordToken(references, token, { agent }));
      const signer = day % 3 === 0 && hour >= HOURS / 2 ? rotated : signers[day % 3];
      const route = { ...signer, tokenReference: tokenReference(token), logUrl: logs[log].url };
      const own = { ...route, ownerKey: keys.owner.publicKey };
      envelopes[log].push(await receipt(`call ${hour}`, { route: own, timestamp: start + hour * HOUR }));
      calls.push(`${agent} ${signer.service} call ${hour}`);
      if (hour === 500) envelopes[log].push(await receipt("stolen", { route: { ...own, ...signers[0] } }));
      if (hour % 24 < 2)
        envelopes[log].push(await receipt("someone else's", { route: { ...signer, logUrl: logs[log].url } }));
    }
    clock = day === HOURS / 24 - 1 ? undefined : start + (day + 1) * 24 * HOUR;
    await Promise.all([...recording, ...logs.map(({ api }, i) => api.append(envelopes[i]))]);
  }

  async function run(...args: string[]): Promise<Report> {
    const { code, stdout, stderr } = await sello(["reconstruct", "--dir", dir, "--json", ...args]);
    expect({ code, stderr }).toEqual({ code: 3, stderr: "" });
    const report = JSON.parse(stdout);
    expect(report.findings).toEqual([]);
    return report;
  }
  const [looked, scanned] = await Promise.all([run("--token-file", references), run("--scan")]);
  expect(looked.events.map(({ agent, service, actionType }) => `${agent} ${service} ${actionType}`)).toEqual(
    calls,
  );
  expect(looked.rejected).toMatchObject([{ code: "key-revoked" }]);
  expect(scanned.events).toEqual(looked.events.map(({ agent: _, ...event }) => event));
  expect(scanned.rejected).toEqual(looked.rejected);
}, 180_000);
