import { Option } from "commander";
import { PUBLIC_BLOCK_SOURCE } from "../../src/conarium/anchor/blocks.ts";
import { repeatable } from "../options.ts";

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
