import { inspect } from "node:util";
import { printable } from "../src/display.ts";
import { SelloError } from "../src/error.ts";
import { withoutSecrets } from "../src/io/secrets.ts";

export const EXIT = { ok: 0, unexpected: 1, cannotBegin: 2, foundSomething: 3, cannotCheck: 4 } as const;

const CANNOT_CHECK = ["unreachable", "reply-too-large", "registry-stale"];

/** Prints what ended a command, and returns its exit code. A command that finds something sets its own. */
export function reportFailure(thrown: unknown): number {
  if (thrown instanceof SelloError) {
    console.error(`sello: ${printable(withoutSecrets(thrown.message))} [${thrown.code}]`);
    return CANNOT_CHECK.includes(thrown.code) ? EXIT.cannotCheck : EXIT.cannotBegin;
  }
  // The system refused something that the user can mend, such as a port in use or a folder's permissions.
  if (thrown instanceof Error && "syscall" in thrown) {
    console.error(`sello: ${printable(withoutSecrets(thrown.message))}`);
    return EXIT.cannotBegin;
  }
  console.error("sello: unexpected failure:", withoutSecrets(inspect(thrown)));
  return EXIT.unexpected;
}
