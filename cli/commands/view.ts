import { type Command, Option } from "commander";
import { pageHtml } from "#pages";
import { createFile } from "../../src/io/files.ts";
import { serveViewer } from "../../viewer/serve.ts";
import { examples, portOption } from "../options.ts";
import { type OwnerFlags, ownerOptions, readOwnerFlags } from "../owner-options.ts";
import { untilStopped } from "../serving.ts";

export function define(command: Command): void {
  const serving = [...ownerOptions(), portOption(0)];
  const writing = new Option(
    "--write-verifier <file>",
    "serve nothing, and write the page that checks evidence offline",
  ).conflicts(serving.map((option) => option.attributeName()));
  for (const option of [...serving, writing]) command.addOption(option);
  command
    .addHelpText(
      "after",
      examples(
        "sello view --token-file tokens/",
        "sello view --scan",
        "sello view --write-verifier verify.html",
      ),
    )
    .action(
      async ({ port, writeVerifier, ...flags }: OwnerFlags & { port: number; writeVerifier?: string }) => {
        if (writeVerifier !== undefined) {
          await createFile(writeVerifier, await pageHtml("verifier"));
          console.error(`Wrote ${writeVerifier}. Open it in a browser; it needs no network.`);
          return;
        }
        const { options, query } = await readOwnerFlags(flags);
        const viewer = await serveViewer(options, query, port);
        const stopped = untilStopped(viewer.url);
        console.error(
          "Open this address, and keep it to yourself: it shows decrypted receipts. Ctrl-C stops.",
        );
        console.log(viewer.url);
        try {
          await Promise.race([stopped, viewer.following]);
        } finally {
          await viewer.close();
        }
      },
    );
}
