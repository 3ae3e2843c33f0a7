import type { Command } from "commander";
import { printable, printableJson } from "../../src/display.ts";
import { expected, SelloError } from "../../src/error.ts";
import { describeKid } from "../../src/identity/registry.ts";
import { readBytes } from "../../src/io/files.ts";
import { type OpenedEnvelope, openEnvelope } from "../../src/owner/open-envelope.ts";
import { type OwnerOptions, openOwnerRegistry, readOwnerKeys } from "../../src/owner/settings.ts";
import { OUTCOMES } from "../../src/receipt/own-fields.ts";
import { EXIT, reportFailure } from "../exit.ts";
import { dirOption, examples, ownerKeyOption, registryOptions } from "../options.ts";

export function define(command: Command): void {
  command.argument("<file>", "one envelope, as raw CBOR").option("--json", "print the receipt as JSON");
  for (const option of [ownerKeyOption(), ...registryOptions(), dirOption()]) {
    command.addOption(option);
  }
  command
    .addHelpText("after", examples("sello open receipt.cose"))
    .action(async (file: string, options: OwnerOptions & { json?: boolean }) => {
      const bytes = await readBytes(file, { what: "envelope" });
      if (bytes.length > 0 && bytes.every((byte) => byte < 0x80)) {
        throw new SelloError(
          "usage",
          `${file} is text, and an envelope is binary; decode its hex or base64 first`,
        );
      }
      const trust = {
        ownerKeys: await readOwnerKeys(options),
        registry: await (await openOwnerRegistry(options)).current(),
      };
      const opened = await openEnvelope(bytes, trust).catch(expected);
      if (opened instanceof SelloError) {
        if (options.json) console.log(printableJson({ code: opened.code, message: opened.message }));
        reportFailure(opened);
        process.exitCode = EXIT.foundSomething;
        return;
      }
      console.log(options.json ? printableJson(opened) : describe(opened).map(printable).join("\n"));
      if (opened.revokedAt) process.exitCode = EXIT.cannotCheck;
    });
}

function describe(opened: OpenedEnvelope): string[] {
  const { service, kid, actionType, status, outcome, timestamp, fields, logUrl, revokedAt } = opened;
  return [
    `service      ${service} (key ${describeKid(kid)})`,
    `action       ${actionType}`,
    `status       ${status}${outcome ? ` (${OUTCOMES[outcome]})` : ""}`,
    `completed    ${timestamp}`,
    `input hash   ${opened.inputHash}`,
    `output hash  ${opened.outputHash}`,
    `token        ${opened.tokenReference}`,
    ...Object.entries(fields).map(([owner, own]) => `fields       ${owner}: ${JSON.stringify(own)}`),
    "",
    `The signature is valid. The receipt names ${logUrl}; this does not show that the log holds it.`,
    ...(revokedAt
      ? [
          `Its key was revoked at ${revokedAt}, so it counts only if "sello reconstruct" finds it logged before then.`,
        ]
      : []),
  ];
}
