import { writeFile } from "node:fs/promises";
import { FILES } from "./files.ts";

for (const [name, text] of Object.entries(FILES))
  await writeFile(new URL(`../${name}`, import.meta.url), text);
