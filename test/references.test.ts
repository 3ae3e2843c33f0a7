import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { withCliReference } from "../build/cli-reference.ts";

const read = (path: string) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");

test("docs/api.md lists every entry point, with exactly what it exports at run time", async () => {
  const listed: Record<string, string[]> = {};
  for (const section of read("docs/api.md").split(/^## /m).slice(1)) {
    const firstCells = section.match(/^\| [^|]+/gm)?.join("") ?? "";
    const names = [...firstCells.matchAll(/ `(?:await )?(\w+)/g)].map(([, name]) => name);
    listed[section.split("`")[1]] = names.sort();
  }
  const { name, exports } = JSON.parse(read("package.json"));
  const exported: Record<string, string[]> = {};
  for (const [path, { "sello-source": source }] of Object.entries<Record<string, string>>(exports)) {
    if (path === "./package.json") continue;
    exported[name + path.slice(1)] = Object.keys(
      await import(new URL(`../${source}`, import.meta.url).href),
    ).sort();
  }
  expect(listed).toEqual(exported);
});

test("docs/cli.md says what the commands' definitions say, and each has an example", async () => {
  const page = read("docs/cli.md");
  expect(page, "run: npx tsx --conditions=sello-source build/write-cli-reference.ts").toBe(
    await withCliReference(page),
  );
});
