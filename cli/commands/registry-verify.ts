import type { Command } from "commander";
import { counted, printableJson } from "../../src/display.ts";
import { expected } from "../../src/error.ts";
import { loadRegistry, type RegistryOptions } from "../../src/identity/registry-source.ts";
import { EXIT, reportFailure } from "../exit.ts";
import { dirOption, examples, registryOptions } from "../options.ts";
import { keyRows, printKeys } from "../registry.ts";

const FINDINGS = ["registry-signature-invalid", "registry-invalid", "registry-conflict"];

export function define(command: Command): void {
  for (const option of registryOptions()) command.addOption(option);
  command
    .argument("[registries...]", "files or URLs, as for --registry")
    .option("--json", "print the result as JSON")
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello registry verify",
        "sello registry verify https://root.example/registry.json --root-pub a.pub.json --root-pub b.pub.json",
      ),
    )
    .action(async (named: string[], options: RegistryOptions & { json?: boolean }) => {
      const locations = [...named, ...(options.registry ?? [])];
      try {
        const registry = await loadRegistry({
          ...options,
          registry: locations.length > 0 ? locations : undefined,
        });
        if (options.json) return console.log(printableJson({ keys: keyRows(registry) }));
        printKeys(keyRows(registry));
        console.log(`verified: ${counted(registry.signers.size, "key")}, ${registry.revoked.size} revoked`);
      } catch (thrown) {
        if (!FINDINGS.includes(expected(thrown).code)) throw thrown;
        reportFailure(thrown);
        process.exitCode = EXIT.foundSomething;
      }
    });
}
