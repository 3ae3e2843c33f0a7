import { deepStrictEqual } from "node:assert";
import { countCrowd } from "../../src/client/crowd.ts";
import { lookUp } from "../../src/client/lookup.ts";
import { lookUpPrefix } from "../../src/client/prefix-lookup.ts";
import { crowdReplyJson, decodeReply, lookupPageJson, prefixPageJson } from "../../src/client/wire.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { hex, unhex } from "../../test-vectors/generate/cast.ts";
import { mutateJson } from "./mutate-json.ts";
import { type Loose, must, type Target, validInputsOf } from "./target.ts";

/** A log that gives these replies in turn, and then the last for ever. */
function replying(schema: Loose, texts: string[]): Loose {
  let asked = 0;
  const reply = async () =>
    decodeReply(schema, Buffer.from(texts[Math.min(asked++, texts.length - 1)]), "the log");
  return { lookup: reply, lookupPrefix: reply, crowd: reply };
}

/** The proven leaves of an answer in which the client found no fault. */
async function completeAnswer({ pages, faults }: Loose) {
  const leaves: string[] = [];
  for await (const page of pages)
    for (const { index, leaf, included } of page) leaves.push(included ? `${index} ${hex(leaf)}` : "");
  return faults.size === 0 && !leaves.includes("") ? leaves : undefined;
}

async function replyTarget(
  suite: string,
  ask: (texts: string[], log: Loose, seed: Loose) => Promise<unknown>,
  compare: (found: Loose, honest: Loose) => void,
): Promise<Target> {
  const seeds = [];
  for (const seed of validInputsOf(suite)) {
    const [log] = parsePolicy(seed.policy).logs;
    const replies = seed.replies ?? [seed.reply];
    const texts = replies.map((reply) => JSON.stringify(reply));
    const honest = await ask(texts, log, seed);
    if (honest) seeds.push({ seed, log, replies, texts, honest });
  }
  return {
    share: 15,
    make(random) {
      const from = random.below(seeds.length);
      const { replies, texts } = seeds[from];
      const at = random.below(replies.length);
      return { from, texts: texts.with(at, mutateJson(random, replies[at])) };
    },
    read: ({ from, texts }) => ask(texts, seeds[from].log, seeds[from].seed),
    accepted: (found, { from }) => compare(found, seeds[from].honest),
  };
}

export const REPLY_TARGETS: Record<string, Target> = {
  lookup: await replyTarget(
    "lookups",
    (texts, log, { reference }) =>
      lookUp(replying(lookupPageJson, texts), log, unhex(reference)).then(completeAnswer),
    deepStrictEqual,
  ),
  "private-lookup": await replyTarget(
    "private-lookups",
    (texts, log, { prefix }) =>
      lookUpPrefix(replying(prefixPageJson, texts), log, prefix).then(completeAnswer),
    deepStrictEqual,
  ),
  crowd: await replyTarget(
    "private-crowds",
    (texts, log, { prefix }) => countCrowd(replying(crowdReplyJson, texts), log, { prefix, among: 2 }),
    ({ halves }, honest) =>
      must(halves[0] <= honest.halves[0] && halves[1] <= honest.halves[1], "the crowd is no larger"),
  ),
};
