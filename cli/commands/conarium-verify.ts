import type { Command } from "commander";
import { type VerifyOptions, verifyChain } from "../../src/conarium/verify.ts";
import { counted } from "../../src/display.ts";
import { conariumAction, fail, finish, note } from "../conarium.ts";
import { blockSourceOption, pubkeyOption, seqFromOption } from "../conarium-options.ts";
import { keepHeapSmall } from "../memory.ts";
import { examples, integerFrom } from "../options.ts";

/** Changing V8's flags any sooner adds 40 ms to a long chain. */
const WORKERS_STARTED_MS = 400;

export function define(command: Command): void {
  command
    .argument("<target>", "a file of receipts, or a directory whose files are one chain")
    .addOption(pubkeyOption())
    .addOption(seqFromOption())
    .option("--expect-count <n>", "how many receipts there must be", integerFrom(0, Number.MAX_SAFE_INTEGER))
    .option("--expect-last-hash <hash>", "the chain.hash that the last must have")
    .option("--strict", "require a tail pin, and a start at seq 1 unless --expect-seq-from is given")
    .option("--anchor-check", "check the OpenTimestamps proof of each anchored receipt")
    .option("--require-head-anchor", "do that, and fail unless the last receipt is anchored")
    .option("--anchors <path>", "do that, with this sidecar (default: FILE.anchors.jsonl)")
    .addOption(blockSourceOption())
    .addHelpText(
      "after",
      examples(
        "sello conarium verify receipts.jsonl --pubkey gateway.pub.pem",
        "sello conarium verify receipts/ --pubkey old.pem --pubkey new.pem --strict --expect-count 1200",
      ),
    );
  conariumAction(command, async (target: string, options: VerifyOptions & { json?: boolean }) => {
    setTimeout(keepHeapSmall, WORKERS_STARTED_MS).unref();
    const result = await verifyChain(target, { ...options, onNote: note });
    if (!result.ok) return fail(result, options.json);
    finish(result, options.json, (passed) => {
      if ("warning" in passed) return [`warning: ${target} has no receipts, so nothing was verified`];
      const { count, undeclaredModel, undeclaredClient, anchorSummary } = passed;
      const undeclared = `${undeclaredModel} with undeclared model, ${undeclaredClient} with undeclared client`;
      return [`ok: ${counted(count, "receipt")} verified (${undeclared})`, anchorSummary ?? []].flat();
    });
  });
}
