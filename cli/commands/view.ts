import { type Command, Option } from "commander";
import { pageHtml } from "#pages";
import { SelloError } from "../../src/error.ts";
import { createFile } from "../../src/io/files.ts";
import { readTraces } from "../../src/owner/divergence/traces.ts";
import { serveViewer } from "../../viewer/serve.ts";
import { type DivergeFlags, divergeOptions, readDivergeFlags } from "../divergence.ts";
import { examples, portOption, repeatable } from "../options.ts";
import { type OwnerFlags, ownerOptions, readOwnerFlags } from "../owner-options.ts";
import { untilStopped } from "../serving.ts";

interface Flags extends OwnerFlags, DivergeFlags {
  port: number;
  trace?: string[];
  writeVerifier?: string;
}

export function define(command: Command): void {
  const tracing = repeatable(new Option("--trace <path>", "an agent's trace, to compare with the receipts"));
  const serving = [...ownerOptions(), portOption(0), tracing.helpGroup("Traces:"), ...divergeOptions()];
  const writing = new Option(
    "--write-verifier <path>",
    "serve nothing, and write the page that checks evidence offline",
  ).conflicts(serving.map((option) => option.attributeName()));
  for (const option of [...serving, writing]) command.addOption(option);
  command
    .addHelpText(
      "after",
      examples(
        "sello view --token-file tokens/",
        "sello view --scan",
        "sello view --trace run.otlp.jsonl",
        "sello view --write-verifier verify.html",
      ),
    )
    .action(async ({ port, writeVerifier, trace, ...flags }: Flags) => {
      if (writeVerifier !== undefined) {
        await createFile(writeVerifier, await pageHtml("verifier"));
        console.error(`Wrote ${writeVerifier}. Open it in a browser; it needs no network.`);
        return;
      }
      const { options, query } = await readOwnerFlags(flags);
      const stated = readDivergeFlags(flags);
      if (!trace && Object.values(stated).some((value) => value !== undefined))
        throw new SelloError(
          "usage",
          "--tool, --from, --to and --grace describe traces; give one with --trace",
        );
      const account = trace && { ...stated, traces: await readTraces(trace) };
      const viewer = await serveViewer(options, query, port, account);
      const stopped = untilStopped(viewer.url);
      console.error("Open this address, and keep it to yourself: it shows decrypted receipts. Ctrl-C stops.");
      console.log(viewer.url);
      try {
        await Promise.race([stopped, viewer.following]);
      } finally {
        await viewer.close();
      }
    });
}
