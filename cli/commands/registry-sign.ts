import type { Command } from "commander";
import { counted } from "../../src/display.ts";
import { signRegistryFile } from "../../src/identity/registry-edit.ts";
import { examples } from "../options.ts";
import { addEditOptions, type EditOptions, editTarget, keyRows, printKeys } from "../registry.ts";

export function define(command: Command): void {
  addEditOptions(command)
    .addHelpText("after", examples("sello registry sign --registry registry.json --root-key root.key.json"))
    .action(async (options: EditOptions) => {
      const [path, root] = await editTarget(options);
      const registry = await signRegistryFile(path, root);
      printKeys(keyRows(registry));
      console.log(
        `signed ${path}: ${counted(registry.signers.size, "key")}, ${registry.revoked.size} revoked`,
      );
    });
}
