import type { Command } from "commander";
import { printable } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { readPublicKey } from "../../src/identity/key-file.ts";
import { addToRegistry } from "../../src/identity/registry-edit.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { examples } from "../options.ts";
import { addEditOptions, type EditOptions, editTarget } from "../registry.ts";

export function define(command: Command): void {
  command
    .argument(
      "[file]",
      "the service's public key (default: $SELLO_SERVICE_PUB, or service.pub.json in --dir)",
    )
    .option("--service <identifier>", "the service's identifier, if its key file has none");
  addEditOptions(command)
    .addHelpText(
      "after",
      examples(
        "sello registry add payments.pub.json",
        "sello registry add key.pem --service payments.example/mcp",
      ),
    )
    .action(async (file: string | undefined, options: EditOptions & { service?: string }) => {
      const keyPath = file ?? defaultPath("servicePub", options.dir);
      const key = await readPublicKey(keyPath, "service");
      const service = options.service ?? key.service;
      if (!service) throw new SelloError("usage", `${keyPath} names no service; give --service`);
      // Receipts are sealed under the identifier, so with two of them no owner could open one.
      if (service !== (key.service ?? service)) {
        throw new SelloError("usage", `${keyPath} signs as ${key.service}, not as ${service}`);
      }
      const [path, root] = await editTarget(options);
      await addToRegistry(path, root, service, key);
      console.log(printable(`${path} lists ${key.kid} as a key of ${service}`));
    });
}
