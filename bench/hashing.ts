// Hashes a JSON result of 1 MB. Its argument, MODULE#EXPORT, names a peer's function from a value to its canonical bytes.
import { hash } from "node:crypto";
import { pathToFileURL } from "node:url";
import { hashAction } from "../src/receipt/action-hash.ts";
import type { Row } from "./row.ts";
import { percentile, timeEach } from "./statistics.ts";

const ROUNDS = 30;

const items: unknown[] = [];
for (let i = 0, bytes = 0; bytes < 1_000_000; i++) {
  const item = {
    title: `Order ${i} for "Müller & Sons"`,
    id: i,
    total: i * 1.25,
    paid: i % 3 === 0,
    tags: ["retail", `region-${i % 17}`],
    customer: { name: `Customer ${i}`, email: `customer${i}@shop.example`, note: null },
  };
  bytes += Buffer.byteLength(JSON.stringify(item)) + 1;
  items.push(item);
}
// Parsed anew for each sample, as a result off the wire would be.
const json = JSON.stringify({ structuredContent: { items } });
const [module, name = "default"] = process.argv[2]?.split("#") ?? [];
const theirs = module && (await import(pathToFileURL(module).href))[name];
if (module && typeof theirs !== "function") throw new Error(`${module} exports no function "${name}"`);
const contenders = [
  hashAction,
  ...(theirs ? [(value: unknown) => hash("sha256", theirs(value), "buffer")] : []),
];
if (new Set(contenders.map((run) => Buffer.from(run(JSON.parse(json))).toString("hex"))).size > 1) {
  throw new Error("the peer's hash differs");
}

const samples = contenders.map((): number[] => []);
for (let round = 0; round < ROUNDS; round++) {
  for (const [i, run] of contenders.entries()) {
    const value = JSON.parse(json);
    samples[i]?.push(...(await timeEach(1, () => run(value))));
  }
}
const [value = 0, peer] = samples.map((times) => percentile(times, 50));
const baseline = peer === undefined ? undefined : { name: "reference", value: peer };
const rows: Row[] = [
  { name: "Hash a JSON result of 1 MB", value, unit: "ms", baseline, target: { ratio: 1.5 } },
];
console.log(JSON.stringify(rows));
