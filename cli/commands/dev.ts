import type { Command } from "commander";
import { selloDir } from "../../src/io/directory.ts";
import { WITNESSES } from "../dev/files.ts";
import { startDevNetwork } from "../dev/network.ts";
import { dirOption, examples, portOption } from "../options.ts";
import { untilStopped } from "../serving.ts";

export function define(command: Command): void {
  command
    .addOption(portOption(8787))
    .option("--open", "admit receipts from any key, and not only from those in the registry")
    .addOption(dirOption())
    .addHelpText("after", examples("sello dev", "sello dev --port 9000 --open"))
    .action(async (options: { dir?: string; port: number; open?: boolean }) => {
      const dir = selloDir(options.dir);
      // Four processes start, which on a busy machine takes long enough to look like a hang.
      console.log("Starting a log and its witnesses...\n");
      const { url, endpoint, folder, kept, stop } = await startDevNetwork(dir, options);
      const stopped = untilStopped(endpoint);
      for (const path of kept)
        console.error(`${path} is your own, and was left as it is; the one for this log is in ${folder}`);
      console.log(
        [
          `log        ${url}, listening on ${endpoint}`,
          `witnesses  ${WITNESSES.join(", ")}, auditing; any two are a quorum`,
          `files      ${dir}: keys, registry.json, log.policy, and an agent's token in token.jwt`,
          "",
          'Ready. Call your service with that token, then run "sello reconstruct". Ctrl-C stops the log.',
        ].join("\n"),
      );
      await stopped;
      await stop();
    });
}
