import { readFile } from "node:fs/promises";
import type { PageName } from "./bundle.ts";

/** The page as the build left it. Run from source, `#pages` is `bundle.ts` instead. */
export function pageHtml(name: PageName): Promise<string> {
  return readFile(new URL(`${name}.html`, import.meta.url), "utf8");
}
