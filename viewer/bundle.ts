import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";

export const PAGES = {
  page: { title: "Sello receipts", connect: "'self'" },
  verifier: { title: "Sello evidence verifier", connect: "'none'" },
} as const;

export type PageName = keyof typeof PAGES;

export const ROOT = dirname(createRequire(import.meta.url).resolve("sello-receipts/package.json"));
const ICON = `<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><circle cx='8' cy='8' r='8' fill='#3559c7'/><circle cx='8' cy='8' r='4.5' fill='none' stroke='#fff' stroke-width='1.5'/></svg>`;

/** One HTML file that holds all that it needs, under a policy that lets it run nothing else. */
export async function pageHtml(name: PageName): Promise<string> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [`viewer/${name}/main.tsx`, `viewer/${name}/style.css`],
    outdir: "unwritten",
    write: false,
    bundle: true,
    minify: true,
    metafile: true,
    format: "esm",
    target: ["chrome123", "firefox121", "safari17.5"],
    // Without the "node" condition, `#primitives` is the portable provider.
    platform: "browser",
    conditions: ["sello-source"],
    legalComments: "none",
  });
  const [script, style] = outputFiles.map(({ text }) => text) as [string, string];
  const policy = [
    "default-src 'none'",
    `script-src ${hashSource(script)}`,
    `style-src ${hashSource(style)}`,
    `connect-src ${PAGES[name].connect}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${PAGES[name].title}</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style>${style}</style>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="module">${script}</script>
<!--
${await licences(Object.keys(metafile.inputs))}
-->
</html>
`;
}

function hashSource(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

/** A bundle is passed around without the packages in it, so it carries the licence of each. */
export async function licences(inputs: string[]): Promise<string> {
  const folders = new Set(
    inputs.flatMap((path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []),
  );
  const texts = [...folders].sort().map(async (folder) => {
    const text = await readFile(join(ROOT, folder, "LICENSE"), "utf8");
    return `${folder.replace(/.*node_modules\//, "")}\n\n${text}`;
  });
  return (await Promise.all(texts)).join("\n\n");
}
