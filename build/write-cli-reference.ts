import { readFile, writeFile } from "node:fs/promises";
import { withCliReference } from "./cli-reference.ts";

const page = new URL("../docs/cli.md", import.meta.url);
await writeFile(page, await withCliReference(await readFile(page, "utf8")));
