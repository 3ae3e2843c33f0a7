import { type Command, Option } from "commander";
import { type DeclareOptions, declareCoverage } from "../../src/conarium/coverage.ts";
import { counted } from "../../src/display.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { createFile } from "../../src/io/files.ts";
import { conariumAction, finish } from "../conarium.ts";
import { pubkeyOption, seqFromOption } from "../conarium-options.ts";
import { keepHeapSmall } from "../memory.ts";
import { dirOption, examples, pathOption, repeatable } from "../options.ts";

interface Options extends Pick<DeclareOptions, "scope" | "pubkey" | "expectSeqFrom"> {
  out: string;
  serviceKey?: string;
  dir?: string;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .argument("<receipts>", "a file of receipts, or a directory whose files are one chain")
    .addOption(
      repeatable(
        new Option("--scope <objects>", "objects in scope, with commas between"),
      ).makeOptionMandatory(),
    )
    .requiredOption("--out <path>", "the new declaration's file")
    .addOption(pathOption("serviceKey", "the key that signs it, which may be PEM with a .keyid"))
    .addOption(pubkeyOption())
    .addOption(seqFromOption())
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello conarium declare receipts.jsonl --scope public.orders,public.users --expect-seq-from 1 --out coverage.json",
      ),
    );
  conariumAction(command, async (receipts: string, options: Options) => {
    keepHeapSmall();
    const key = options.serviceKey ?? defaultPath("serviceKey", options.dir);
    const scope = options.scope.flatMap((list) => list.split(",").map((name) => name.trim())).filter(Boolean);
    const declaration = await declareCoverage({ ...options, receipts, scope, key });
    await createFile(options.out, `${JSON.stringify(declaration, null, 2)}\n`);
    const { id, chain, coverage } = declaration;
    finish({ ok: true, code: 0, declaration: id, file: options.out }, options.json, () => [
      `${options.out}: ${counted(chain.count, "receipt")}, ${counted(chain.gaps.length, "gap")}`,
      ...coverage.accessedObjects.map((object) => `access recorded      ${object}`),
      ...coverage.notRecordedObjects.map((object) => `access NOT RECORDED  ${object}`),
    ]);
  });
}
