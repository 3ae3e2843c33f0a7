import { writeFile } from "node:fs/promises";
import { PAGES, type PageName, pageHtml } from "./bundle.ts";

// The last step of `npm run build`: it puts each page beside the compiled `built-pages.js`.
for (const name of Object.keys(PAGES) as PageName[]) {
  await writeFile(new URL(`${name}.html`, import.meta.url), await pageHtml(name));
}
