import { deepStrictEqual } from "node:assert";
import { formatCheckpoint } from "../../src/tlog/checkpoint.ts";
import { verifyFork } from "../../src/tlog/fork.ts";
import { decodeLeaf, encodeLeaf } from "../../src/tlog/leaf.ts";
import { parseNote } from "../../src/tlog/note.ts";
import { formatVkey, parseVkey } from "../../src/tlog/note-key.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { isQuorumMet } from "../../src/tlog/quorum.ts";
import { decodeTile, encodeTile, parseTilePath, tilePath } from "../../src/tlog/tile.ts";
import { formatCosignRequest, parseCosignRequest } from "../../src/tlog/witness-protocol.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { base64, hash, unhex } from "../../test-vectors/generate/cast.ts";
import { mutateBytes, mutateText } from "./mutate-bytes.ts";
import { inputsOf, isSame, must, type Target, validInputsOf } from "./target.ts";

const checkpoints = inputsOf("checkpoints");
const notes = checkpoints.map(({ note }) => note);
const policies = [...new Set(checkpoints.map(({ policy }) => policy))];
policies.push(
  `# With endpoints\n${policies[0].replace(/^(log|witness) .*/gm, "$& https://host.example/$1")}`,
);
const [log] = parsePolicy(policies[0]).logs;
const witnessed = validInputsOf("checkpoints").flatMap(({ note, policy }) =>
  policy === policies[0] ? verifyWitnessedCheckpoint(note, log) : [],
);
const leaves = validInputsOf("leaves").map(({ leaf }) => unhex(leaf));
const hashes = Array.from({ length: 256 }, (_, i) => hash(String(i)));
const forks = validInputsOf("forks");
const forkKey = parseVkey(forks[0].logKey);
const PATHS = ["tile/0/000", "tile/2/x001/x234/067.p/8", "tile/entries/x001/000.p/255"];

export const LOG_TARGETS: Record<string, Target> = {
  note: {
    share: 60,
    make: (random) => mutateText(random, random.pick(notes), random.pick(notes)),
    read: parseNote,
    accepted({ text, signatures }, note) {
      const lines = signatures.map(({ name, bytes }) => `— ${name} ${base64(bytes)}\n`);
      must(`${text}\n${lines.join("")}` === note, "it is written again as the same text");
      must(Buffer.from(note).toString() === note, "it has one spelling in UTF-8");
    },
  },
  checkpoint: {
    share: 30,
    make(random) {
      const { note } = random.pick(witnessed);
      return mutateText(random, note);
    },
    read: (note) => verifyWitnessedCheckpoint(note, log),
    accepted(checkpoint, note) {
      const isWithin = ({ text, cosigners, asOf, witnessedAt, note: seed }) =>
        text === checkpoint.text &&
        checkpoint.cosigners.every((name) => cosigners.includes(name)) &&
        checkpoint.cosigners.filter((name) => signedLine(seed, note, name)).length >= 2 &&
        checkpoint.asOf <= asOf &&
        checkpoint.witnessedAt >= witnessedAt;
      must(witnessed.some(isWithin), "two witnesses cosigned it, and it claims no more than its seed");
      must(note.startsWith(formatCheckpoint(checkpoint)), "it is written again as the same text");
    },
  },
  "witness-request": {
    share: 60,
    make(random) {
      const proof = hashes.slice(0, random.pick([0, 1, 3, 3, 63]));
      return mutateText(random, formatCosignRequest({ oldSize: random.below(9), proof, note: "note\n" }));
    },
    read: parseCosignRequest,
    accepted(request, body) {
      must(formatCosignRequest(request) === body, "it is written again as the same text");
      must(request.proof.length <= 63 && request.oldSize >= 0, "it is within bounds");
    },
  },
  policy: {
    share: 25,
    make: (random) => mutateText(random, random.pick(policies), random.pick(policies)),
    read: (text) => parsePolicy(text),
    accepted({ logs, witnesses, quorum }, text) {
      const keys = [...logs, ...witnesses].map(({ key }) => formatVkey(key).toLowerCase());
      for (const line of text.split(/[\r\n]/))
        must(/^(#|$|(log|witness|group|quorum)[ \t])/.test(line.trim()), "each line is understood");
      must(new Set(keys).size === keys.length, "no key counts twice");
      for (const key of keys) must(text.toLowerCase().includes(key), "each key is in the text");
      must(
        keys.length === (text.match(/(?:^|[\r\n])\s{0,9}(log|witness)[ \t]/g) ?? []).length,
        "no line is lost",
      );
      if (quorum) must(!isQuorumMet(quorum, () => false), "its quorum needs a witness");
      if (quorum)
        must(
          isQuorumMet(quorum, () => true),
          "its quorum can be met",
        );
    },
  },
  leaf: {
    share: 60,
    make: (random) => mutateBytes(random, random.pick(leaves)),
    read: decodeLeaf,
    accepted(leaf, bytes) {
      must(isSame(encodeLeaf(leaf), bytes), "it is written again as the same bytes");
      must(leaf.time > 0 && new Date(leaf.time).getUTCFullYear() <= 9999, "its time can be written");
      if (leaf.type === "index") must(leaf.bits >= 8 && leaf.bits <= 20, "its index has 8 to 20 bits");
    },
  },
  tile: tileTarget(0, (width) => hashes.slice(0, width)),
  "entry-bundle": tileTarget("entries", (width) => hashes.slice(0, width).map((h) => h.slice(h[0] % 33))),
  "tile-path": {
    share: 30,
    make: (random) => mutateText(random, random.pick(PATHS)),
    read: parseTilePath,
    accepted: (tile, path) => must(tilePath(tile) === path && tile.width <= 256, "it has one spelling"),
  },
  fork: {
    share: 15,
    make(random) {
      const { fork } = random.pick(forks);
      const member = random.pick(["smaller", "larger", "prefixRoot", "proof"]);
      const donor = random.pick(Object.values<string>(random.pick(forks).fork));
      return { seed: fork, fork: { ...fork, [member]: mutateText(random, fork[member], donor) } };
    },
    read: ({ fork }) => verifyFork(fork, forkKey),
    accepted({ smaller, larger }, { seed }) {
      const textOf = (note: string) => parseNote(note).text;
      deepStrictEqual([smaller.text, larger.text], [seed.smaller, seed.larger].map(textOf));
    },
  },
};

/** Whether the note still has, whole, a line that this witness wrote in the seed. */
function signedLine(seed: string, note: string, name: string) {
  const { key } = log.witnesses.find((witness) => witness.name === name);
  return seed.split("\n").some((line) => line.startsWith(`— ${key.name} `) && note.includes(`\n${line}\n`));
}

function tileTarget(level: 0 | "entries", itemsOf: (width: number) => Uint8Array[]): Target {
  const seeds = [1, 2, 3, 5, 8, 13, 255, 256].map((width) => {
    const tile = { level, index: 0, width };
    return { tile, bytes: encodeTile(tile, itemsOf(width)) };
  });
  return {
    share: 30,
    make(random) {
      const { tile, bytes } = random.pick(seeds);
      return { tile, bytes: mutateBytes(random, bytes) };
    },
    read: ({ tile, bytes }) => decodeTile(tile, bytes),
    accepted: (items, { tile, bytes }) =>
      must(items.length === tile.width && isSame(encodeTile(tile, items), bytes), "it is exactly its items"),
  };
}
