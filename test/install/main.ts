// Installs HEAD as a user would, outside the checkout, and tries the package and its docs there.
// What is not committed is not seen. To retry only the docs, as they are in the checkout and against a
// tarball from `npm pack`: npm run test:install -- TARBALL
import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { checkCommands } from "./commands.ts";
import { checkLinks, readPages } from "./pages.ts";
import { checkHelp } from "./parser.ts";
import { type Place, run, start } from "./shell.ts";
import { checkSnippets, compileReadmeSnippet, typeCheck } from "./snippets.ts";

const CHECKOUT = join(import.meta.dirname, "../..");
const INSTALLED = "node_modules/sello-receipts";
/** The defaults that the docs' commands use. */
const DOC_PORTS = [3001, 7300, 7380, 8080, 8787, 8788, 8789];
/** What the docs' readers have besides this package. */
const READERS_PACKAGES =
  /^(@modelcontextprotocol\/(client|node|server)|@a2a-js\/sdk|@types\/(express|node)|express|tsx)$/;

const manifest = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
const temp = realpathSync(mkdtempSync(join(tmpdir(), "sello-install-")));
process.on("exit", () => rmSync(temp, { recursive: true, force: true, maxRetries: 3 }));

/** A failure is reported, and the steps after it still run. */
async function step(name: string, action: () => unknown): Promise<void> {
  const began = Date.now();
  try {
    const detail = await action();
    console.log(`ok    ${name}${detail ? `: ${detail}` : ""} (${Math.round((Date.now() - began) / 1000)} s)`);
  } catch (thrown) {
    console.log(`FAIL  ${name}\n${(thrown as Error).message}\n`);
    process.exitCode = 1;
  }
}

async function newProject(name: string, packages: string[]): Promise<Place> {
  const cwd = join(temp, name);
  cpSync(join(import.meta.dirname, "project"), cwd, { recursive: true });
  writeFileSync(join(cwd, "package.json"), '{ "type": "module", "private": true }');
  await run(`npm install ${packages.map((each) => `'${each}'`).join(" ")}`, { cwd });
  const PATH = await run(`echo -n "$PWD/reader/bin:$PWD/node_modules/.bin:$PATH"`, { cwd });
  return { cwd, env: { PATH, NODE_OPTIONS: `--import ${cwd}/watch.js`, DOC_PORTS: DOC_PORTS.join() } };
}

async function withDev(project: Place, action: () => Promise<void>): Promise<void> {
  const dev = await start("npx sello dev --port 0", project, /Ready/);
  await action().finally(dev.stop);
}

async function checkDemo(project: Place): Promise<void> {
  assert.match(await run("npx sello demo", project), /altered:.*receipt-withheld.*ran for real/s);
}

async function checkPackage(tarball: string, clone: string): Promise<void> {
  const project = await newProject("service", [tarball]);
  const installed = join(project.cwd, INSTALLED);
  const files = readdirSync(installed, { recursive: true, encoding: "utf8" });

  await step("publint and attw", async () => {
    await run(`npx publint --strict ${tarball}; npx attw --profile esm-only ${tarball}`, { cwd: clone });
  });
  await step("the tarball holds no tests, benchmarks or sources", () => {
    const wanted =
      /^(LICENSE|package\.json|[A-Z]+\.md|dist|(docs|examples|dist\/(src|log-server|cli|viewer))(\/.*)?)$/;
    assert.deepEqual(
      files.filter((file) => !wanted.test(file)),
      [],
    );
  });
  await step("a service installs no MCP, A2A or PostgreSQL package", async () => {
    const tree = await run("npm ls --all --parseable", project);
    assert.doesNotMatch(tree, /node_modules\/(@modelcontextprotocol|@a2a-js|@opentelemetry|pg|libpg)/);
  });
  await step("without them, every export but ./a2a loads and type-checks", async () => {
    const paths = Object.keys(manifest.exports).filter((path) => !/a2a|json/.test(path));
    const imports = paths.map((path) => `import "sello-receipts${path.slice(1)}";\n`).join("");
    for (const name of ["exports.js", "exports.ts"]) writeFileSync(join(project.cwd, name), imports);
    await run("node exports.js", project);
    typeCheck(project.cwd, [join(project.cwd, "exports.ts")]);
  });
  await step("npx sello demo", () => checkDemo(project));
  await withDev(project, async () => {
    await step("a service's receipts are verified, and each kind of worker starts", async () => {
      await run("node service.js .sello/token.jwt 5000; node chain.js 3000", project);
      const trail = await run("sello reconstruct --jsonl", project);
      assert.equal(trail.match(/payments\.refund/g)?.length, 5000);
      await run("sello conarium verify receipts.jsonl --pubkey .sello/service.pub.json", project);
      const started = new Set(readFileSync(join(project.cwd, "workers.txt"), "utf8").trim().split("\n"));
      const shipped = files.filter((file) => file.endsWith("-worker.js"));
      assert.deepEqual(started, new Set(shipped.map((file) => `file://${installed}/${file}`)));
      return shipped.join(", ");
    });
    await step("both pages are found", async () => {
      const view = await start("sello view", project, /http:\S+\s/);
      const page = await fetch(`${view.stdout.match(/http:\S+/)}`)
        .then((reply) => reply.text())
        .finally(view.stop);
      assert.match(page, /<title>Sello receipts/);
      assert.match(
        await run("sello view --write-verifier v.html; cat v.html", project),
        /<title>Sello evidence/,
      );
    });
  });
  await step("a git URL installs the same files, and its demo runs", async () => {
    const fromGit = await newProject("git", [`git+file://${clone}`]);
    await run(`diff -rq ${INSTALLED} ${installed}`, fromGit);
    await checkDemo(fromGit);
  });
}

async function checkDocs(tarball: string, root: string): Promise<void> {
  const others = Object.entries(manifest.devDependencies).filter(([name]) => READERS_PACKAGES.test(name));
  const project = await newProject("docs", [tarball, ...others.map((each) => each.join("@"))]);
  const pages = readPages(root);
  await step("links", () => checkLinks(root, pages));
  await step("ts blocks type-check", () => checkSnippets(project.cwd, pages));
  await withDev(project, async () => {
    await step("the README's snippet runs", async () => {
      compileReadmeSnippet(project.cwd, pages);
      await run("node readme.js", project);
      assert.match(await run("sello reconstruct", project), /greet/);
    });
    Object.assign(project.env ?? {}, JSON.parse(await run("node reader.js", project)));
    await step("--help", () => checkHelp(join(project.cwd, INSTALLED), project));
    await step("sh blocks", async () => {
      // If one is taken this fails, before a command can talk to somebody else's server.
      for (const port of DOC_PORTS) {
        const probe = createServer().listen(port, "127.0.0.1");
        await once(probe, "listening");
        await once(probe.close(), "close");
      }
      return checkCommands(project, pages);
    });
  });
}

console.log(`Node ${process.version}`);
if (process.argv[2]) await checkDocs(resolve(process.argv[2]), CHECKOUT);
else {
  const clone = join(temp, "clone");
  await run(`git clone '${CHECKOUT}' clone; cd clone; npm ci --ignore-scripts; npm pack`, { cwd: temp });
  const tarball = join(clone, `${manifest.name}-${manifest.version}.tgz`);
  await checkPackage(tarball, clone);
  await checkDocs(tarball, clone);
}
