import { writeFile } from "node:fs/promises";
import { PAGES, type PageName, pageHtml } from "../viewer/bundle.ts";
import { demoModule } from "./demo.ts";

// The last step of `npm run build`. It runs compiled, so these paths are in `dist`.
for (const name of Object.keys(PAGES) as PageName[]) {
  await writeFile(new URL(`../viewer/${name}.html`, import.meta.url), await pageHtml(name));
}
await writeFile(new URL("../cli/demo/story.js", import.meta.url), await demoModule());
