import { writeFileSync } from "node:fs";

/** The path of a file with these contents, in the folder that the parent made for this process and will remove. */
export function saved(contents: string | Uint8Array): string {
  writeFileSync("input", contents);
  return "./input";
}
