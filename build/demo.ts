import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build, type Plugin } from "esbuild";
import { licences, ROOT } from "../viewer/bundle.ts";

const { dependencies } = createRequire(import.meta.url)("sello-receipts/package.json");

/** The rest of this package stays where it is, for it finds its workers and its CLI by its own location. */
const keepOurs: Plugin = {
  name: "keep-ours",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\.\/.*\.ts$/ }, ({ path, resolveDir }) =>
      resolveDir === join(ROOT, "cli/demo") ? { path: path.replace(/ts$/, "js"), external: true } : undefined,
    ),
};

/** The demo with the MCP and OpenTelemetry SDKs inside it, so that it runs although they are not dependencies. */
export async function demoModule(): Promise<string> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: ["cli/demo/story.ts"],
    write: false,
    bundle: true,
    minify: true,
    keepNames: true,
    metafile: true,
    format: "esm",
    platform: "node",
    target: "node20",
    external: Object.keys(dependencies),
    plugins: [keepOurs],
    legalComments: "eof",
    // OpenTelemetry is CommonJS, and requires Node's own modules.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  });
  const inputs = Object.keys(metafile.inputs);
  const notices = await licences([...inputs, ...inputs.flatMap(packagesInside)]);
  return `${outputFiles[0]?.text}\n${notices.replace(/^/gm, "// ")}\n`;
}

/** The MCP SDK has packages bundled into it, such as ajv, without their licences. Its comments name them. */
function packagesInside(input: string): string[] {
  return (
    readFileSync(join(ROOT, input), "utf8").match(/(?<=^\/\/#region .*\.pnpm\/[^/]+\/)node_modules\/.*/gm) ??
    []
  );
}
