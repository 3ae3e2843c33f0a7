import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../support/temp-dir.ts";

const ROOT = join(import.meta.dirname, "../..");

test("the linter lets no other folder of the library or the log import a neighbouring format", () => {
  const cwd = tempDir();
  cpSync(join(ROOT, "biome.json"), join(cwd, "biome.json"));
  const layers = readdirSync(join(ROOT, "src"), { withFileTypes: true }).filter((entry) =>
    entry.isDirectory(),
  );
  const forbidden: string[] = [];
  for (const folder of ["src", "log-server", "cli", ...layers.map(({ name }) => `src/${name}`)]) {
    mkdirSync(join(cwd, folder), { recursive: true });
    for (const format of ["conarium", "canary"]) {
      const file = `${folder}/uses-${format}.ts`;
      writeFileSync(join(cwd, file), `export * from "./${relative(folder, "src")}/${format}/index.ts";\n`);
      if (folder !== "cli" && folder !== `src/${format}`) forbidden.push(file);
    }
  }
  const biome = join(ROOT, "node_modules/@biomejs/biome/bin/biome");
  const flags = ["--vcs-enabled=false", "--max-diagnostics=none", "--reporter=github"];
  const { stdout } = spawnSync(process.execPath, [biome, "lint", ...flags], { cwd, encoding: "utf8" });
  const refused = [...stdout.matchAll(/noRestrictedImports,file=([^,]+),.*neighbouring/g)];
  expect(refused.map(([, file = ""]) => file.replace(`${cwd}/`, "")).sort()).toEqual(forbidden.sort());
});
