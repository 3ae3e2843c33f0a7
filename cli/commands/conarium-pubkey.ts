import type { Command } from "commander";
import { writePublicKeyPem } from "../../src/conarium/keys.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { conariumAction, finish } from "../conarium.ts";
import { dirOption, examples, pathOption } from "../options.ts";

export function define(command: Command): void {
  command
    .argument("<path>", "the new PEM file; PATH.keyid goes beside it")
    .addOption(pathOption("servicePub", "the service's public key"))
    .addOption(dirOption())
    .addHelpText("after", examples("sello conarium pubkey gateway.pub.pem"));
  conariumAction(
    command,
    async (file: string, options: { servicePub?: string; dir?: string; json?: boolean }) => {
      await writePublicKeyPem(file, options.servicePub ?? defaultPath("servicePub", options.dir));
      finish({ ok: true, code: 0, file }, options.json, () => [
        `public key  ${file}`,
        `keyId       ${file}.keyid`,
      ]);
    },
  );
}
