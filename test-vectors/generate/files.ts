import { checkpoints, forks } from "./checkpoints.ts";
import { divergence } from "./divergence.ts";
import { heartbeats } from "./heartbeats.ts";
import { lookups } from "./lookups.ts";
import { privateLookups } from "./private-lookups.ts";
import { refusedReceipts, validReceipts } from "./receipts.ts";
import { recipients } from "./recipients.ts";
import { registries } from "./registries.ts";
import { actionHashes, logUrls } from "./spellings.ts";
import { tokens } from "./tokens.ts";
import { indexes, leaves, proofs } from "./trees.ts";

const SUITES = [
  validReceipts,
  refusedReceipts,
  tokens,
  registries,
  actionHashes,
  logUrls,
  leaves,
  indexes,
  proofs,
  checkpoints,
  lookups,
  ...privateLookups,
  forks,
  divergence,
  recipients,
  ...heartbeats,
];

const manifest = {
  format: "sello-test-vectors/1",
  warning: "Every key here is a test key, and its secret is public.",
  suites: SUITES.map(({ name, operation, cases }) => ({
    name,
    file: `${name}.json`,
    cases: cases.length,
    operation,
  })),
};

const textOf = (json: object): string => `${JSON.stringify(json, null, 2)}\n`;

/** The text of each file in test-vectors/, by name. */
export const FILES: Record<string, string> = Object.fromEntries([
  ["manifest.json", textOf(manifest)],
  ...SUITES.map(({ name, common = {}, cases }) => [`${name}.json`, textOf({ common, cases })]),
]);
