import type { Command } from "commander";
import { printable } from "../../src/display.ts";
import { describeKid } from "../../src/identity/registry.ts";
import { revokeInRegistry } from "../../src/identity/registry-edit.ts";
import { formatTimestamp, wholeSeconds } from "../../src/receipt/timestamp.ts";
import { examples } from "../options.ts";
import { addEditOptions, type EditOptions, editTarget } from "../registry.ts";
import { parseTime } from "../time.ts";

export function define(command: Command): void {
  command
    .argument("<kid>", "the key's name, as text or in hex; put -- before one that begins with a dash")
    .option("--at <time>", "from when: a time, a date in UTC, or how long ago (default: now)", parseTime);
  addEditOptions(command)
    .addHelpText(
      "after",
      examples(
        "sello registry revoke payments-2027",
        "sello registry revoke payments-2027 --at 2027-01-31T09:30:00Z",
      ),
    )
    .action(async (name: string, { at = nextSecond(), ...options }: EditOptions & { at?: number }) => {
      const [path, root] = await editTarget(options);
      const { kid, revokedAt } = await revokeInRegistry(path, root, name, at);
      const remark = revokedAt < wholeSeconds(at) ? "; that earlier revocation stands" : "";
      console.log(
        printable(`${path} revokes ${describeKid(kid)} from ${formatTimestamp(revokedAt)}${remark}`),
      );
    });
}

/** A revocation is in whole seconds. Rounding down would void, for good, receipts that were logged before it. */
function nextSecond(): number {
  return wholeSeconds(Date.now()) + 1000;
}
