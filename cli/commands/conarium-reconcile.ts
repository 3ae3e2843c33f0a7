import { type Command, Option } from "commander";
import { type ReconcileOptions, reconcile } from "../../src/conarium/reconcile/reconcile.ts";
import { reportLines } from "../../src/conarium/reconcile/report.ts";
import { printableJson } from "../../src/display.ts";
import { replaceFile } from "../../src/io/files.ts";
import { conariumAction, finish } from "../conarium.ts";
import { examples } from "../options.ts";

interface Options extends ReconcileOptions {
  json?: boolean;
  jsonV2?: boolean;
  resultV2?: string;
}

export function define(command: Command): void {
  command
    .requiredOption("--before <path>", "the snapshot at the window's start")
    .requiredOption("--after <path>", "the snapshot at its end")
    .requiredOption("--receipts <path>", 'the chain, which "sello conarium verify" has passed')
    .option("--skew <duration>", "how far the gateway's clock may be from the database's, such as 5s")
    .option("--profile <path>", "a Mapping Profile")
    .addOption(new Option("--json-v2", "print the /2 result").conflicts("json"))
    .option("--result-v2 <path>", "write the /2 result to this file")
    .addHelpText(
      "after",
      examples("sello conarium reconcile --before 0900.json --after 1000.json --receipts chain.jsonl"),
    );
  conariumAction(command, async (options: Options) => {
    const { v1, v2 } = await reconcile(options);
    if (options.resultV2 !== undefined) await replaceFile(options.resultV2, `${printableJson(v2)}\n`);
    if (!options.jsonV2) return finish(v1, options.json, reportLines);
    process.exitCode = v1.code;
    console.log(printableJson(v2, 0));
  });
}
