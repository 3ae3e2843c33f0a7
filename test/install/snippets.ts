import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import type { Page } from "./pages.ts";

/** As a strict Node project with no DOM types would, and in our declarations too. Other packages' are their own affair. */
export function typeCheck(project: string, files: string[]): void {
  const program = ts.createProgram(files, {
    strict: true,
    noEmit: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2023,
    lib: ["lib.es2023.d.ts"],
    types: ["node"],
    typeRoots: [join(import.meta.dirname, "../../node_modules/@types")],
  });
  const problems = program
    .getSourceFiles()
    .filter(({ fileName }) => !/node_modules\/(?!sello-receipts\/)/.test(fileName))
    .flatMap((file) => ts.getPreEmitDiagnostics(program, file));
  const host = { getCurrentDirectory: () => project, getCanonicalFileName: String, getNewLine: () => "\n" };
  assert(problems.length === 0, ts.formatDiagnostics(problems, host));
}

/** Each `ts` block is a module. A name that it does not declare belongs in project/free-names.d.ts. */
export function checkSnippets(project: string, pages: Page[]): string {
  mkdirSync(join(project, "snippets"));
  const snippets = pages.flatMap(({ blocks }) => blocks).filter(({ language }) => language === "ts");
  const files = snippets.map(({ place, code }) => {
    const file = join(project, "snippets", `${place.replace(/[/:]/g, "-")}.ts`);
    writeFileSync(file, `${code}export {};\n`);
    return file;
  });
  typeCheck(project, [join(project, "free-names.d.ts"), ...files]);
  return `${files.length} blocks`;
}

/** For project/readme.js. */
export function compileReadmeSnippet(project: string, [readme]: Page[]): void {
  const code = readme?.blocks.find(({ language }) => language === "ts")?.code;
  const compiled = ts.transpile(`${code}export { notary };`, { target: ts.ScriptTarget.ES2023 });
  writeFileSync(join(project, "readme-snippet.js"), compiled);
}
