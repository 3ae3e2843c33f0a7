import { createTestLog } from "../log-server/testing.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { EMPTY_REGISTRY, withKey } from "../src/identity/registry.ts";
import { hashAction } from "../src/receipt/action-hash.ts";
import { encodeBody } from "../src/receipt/body.ts";
import { createSealer, type Sealer } from "../src/receipt/seal.ts";
import { serveViewer } from "../viewer/serve.ts";
import { launchChromium } from "./chromium.ts";
import { percentile } from "./statistics.ts";

// Times the page of `sello view` on real receipts: `node dist/bench/viewer.js [RECEIPTS]`.

const count = Number(process.argv[2] ?? 100_000);
const BATCH = 2000;
const SPACING_MS = 250;
const SCROLL_STEPS = 60;

let behindMs = count * SPACING_MS;
const now = (): number => Date.now() - behindMs;
const log = await createTestLog({ bits: 8, now });
const owner = x25519KeyPair();
const reference = hashAction("token");
let registry = EMPTY_REGISTRY;
const sealers = ["mail", "calendar", "payments"].map((name) => {
  const [service, key] = [`${name}.example/mcp`, signingKey(name)];
  registry = withKey(registry, service, key);
  return createSealer({
    service,
    key,
    tokenReference: reference,
    ownerKey: owner.publicKey,
    logUrl: log.url,
  });
});

function receipt(i: number, timestamp: number): Promise<Uint8Array> {
  const hashes = { inputHash: hashAction(i), outputHash: hashAction(-i) };
  const status = i % 50 === 0 ? "error" : "success";
  const body = encodeBody({ actionType: `tool-${i % 1000}`, status, timestamp, ...hashes }, reference);
  return (sealers[i % sealers.length] as Sealer)(body);
}

for (let made = 0; made < count; made += BATCH) {
  const length = Math.min(BATCH, count - made);
  const batch = await Promise.all(
    Array.from({ length }, (_, i) => receipt(made + i, now() + i * SPACING_MS)),
  );
  behindMs -= length * SPACING_MS;
  await log.api.append(batch);
}

const viewer = await serveViewer(
  { ownerKey: [owner], registry, policy: log.policy, connect: log.connect, ownerStore: false },
  { references: [Buffer.from(reference).toString("hex")] },
);
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  page.setDefaultTimeout(0);
  const showing = (text: string): Promise<unknown> =>
    page.waitForFunction((text) => document.querySelector(".events h2")?.textContent === text, text, {
      polling: 50,
    });
  const total = (events: number): string => `${events.toLocaleString("en")} events`;
  await page.goto(viewer.url);
  await showing(total(count));
  await page.goto("about:blank");

  // The page's own processor time, which a busy machine disturbs far less than the clock.
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  async function busyMs(): Promise<number> {
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? 0);
  }
  let bytes = 0;
  page.on("response", (response) => {
    bytes += Number(response.headers()["content-length"] ?? 0);
  });
  async function measure(runs: number, act: (i: number) => Promise<unknown>): Promise<object> {
    const samples = { busy: [] as number[], clock: [] as number[], bytes: [] as number[] };
    for (let i = 0; i < runs; i++) {
      const [busy, clock, sent] = [await busyMs(), performance.now(), bytes];
      await act(i);
      samples.busy.push((await busyMs()) - busy);
      samples.clock.push(performance.now() - clock);
      samples.bytes.push(bytes - sent);
    }
    const median = (values: number[]): number => Math.round(percentile(values, 50));
    return {
      "page CPU, median ms": median(samples.busy),
      "page CPU, worst ms": Math.round(Math.max(...samples.busy)),
      "clock, median ms": median(samples.clock),
      bytes: median(samples.bytes),
    };
  }
  const search = (text: string): Promise<void> =>
    page.evaluate((value) => {
      Object.assign(document.querySelector("#search") as HTMLElement, { value }).dispatchEvent(
        new Event("input"),
      );
    }, text);
  const scrollTo = (top: number): Promise<void> =>
    page.evaluate((top) => document.querySelector(".grid")?.scrollTo(0, top), top);

  console.table({
    load: await measure(1, () => page.goto(viewer.url).then(() => showing(total(count)))),
    "search, each key": await measure(16, (i) => search("tool-12".slice(0, (i + 1) % 8))),
    "scroll by 3 rows": await measure(SCROLL_STEPS, (i) => scrollTo(i * 102)),
    "scroll by a jump": await measure(SCROLL_STEPS, (i) => scrollTo((i * count * 34) / SCROLL_STEPS)),
    "one new receipt": await measure(5, async (i) => {
      await log.api.append([await receipt(count + i, now())]);
      await showing(total(count + i + 1));
    }),
  });
} finally {
  await browser.close();
  await viewer.close();
  await log.close();
}
