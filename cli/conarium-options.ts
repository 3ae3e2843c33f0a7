import { Option } from "commander";
import { PUBLIC_BLOCK_SOURCE } from "../src/conarium/anchor/defaults.ts";
import { integerFrom, repeatable } from "./options.ts";

export function pubkeyOption(): Option {
  return repeatable(
    new Option(
      "--pubkey <path>",
      "a key that may have signed: PEM with PATH.keyid beside it, or a .pub.json",
    ),
  );
}

export function seqFromOption(): Option {
  return new Option("--expect-seq-from <n>", "the seq that the first receipt must have").argParser(
    integerFrom(0, Number.MAX_SAFE_INTEGER),
  );
}

/** `--block-source`. Its value, `options.blockSource`, is a list of URLs or undefined, as the library takes it. */
export function blockSourceOption(): Option {
  return repeatable(
    new Option(
      "--block-source <url>",
      `an Esplora server to trust for Bitcoin's block headers; several must agree (default: ${PUBLIC_BLOCK_SOURCE})`,
    ),
  );
}

export function sidecarOption(): Option {
  return new Option("--sidecar <path>", "the file of stamps (default: <file>.anchors.jsonl)");
}

export function calendarOption(description: string): Option {
  return repeatable(new Option("--calendar <url>", `${description} (default: four public calendars)`));
}
