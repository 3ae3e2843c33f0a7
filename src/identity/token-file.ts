import { SelloError } from "../error.ts";
import { readText } from "../io/files.ts";
import { bareToken } from "./token.ts";

/** The token in a file, as someone saved it. It has not been parsed. */
export async function readTokenFile(path: string): Promise<string> {
  // The message for a missing file would print it.
  if (/eyJ[\w-]+\.eyJ[\w-]+\./.test(path)) {
    throw new SelloError("usage", "that is a token, where the name of its file belongs; save it in a file");
  }
  return bareToken(await readText(path, { what: "token", advice: 'make one with "sello token issue"' }));
}
