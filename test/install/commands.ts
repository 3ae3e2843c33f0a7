// Every `sh` block of the docs runs, and each command in it must exit with 0. A page starts in its own copy
// of the files that project/reader.js makes, with `sello dev` running; add a file or a variable there when a
// page assumes a new one. Absolute paths are moved into that copy. Words after a fence's language, which
// readers do not see, make the exceptions:
//
//   ```sh fresh                 starts with no .sello folder; a page's fresh blocks share one place
//   ```sh parse-only            needs the outside world or the checkout, so it is parsed and never run
//   ```sh parse-only=s3:,stamp  the same, for just the commands that contain one of these texts
//
// An unmarked command that reaches for the outside world is stopped by project/watch.js, and fails.
import assert from "node:assert/strict";
import { join } from "node:path";
import type { Block, Page } from "./pages.ts";
import { parseOnly } from "./parser.ts";
import { type Place, run, type Started, start } from "./shell.ts";

/** These stay up until the end of their block, and the next command starts once they have said so. */
const SERVER = /sello (dev|view(?! --write)|\w+ serve|proxy --upstream)|-server\.ts/;
const FOLLOWER = /--follow/;
/** What a reader copies from one command's output into a later one. */
const COPIED = { URL: /"url":"(.*?)"/, SESSION: /"sessionId":"(.*?)"/, SENTINEL: /Sentinel: <code>(.*?)</ };

export async function checkCommands(project: Place, pages: Page[]): Promise<string> {
  const installed = join(project.cwd, "node_modules/sello-receipts");
  const ourUrl = new RegExp(
    ` "?(\\$URL|http://127.0.0.1:(${project.env?.DOC_PORTS?.replaceAll(",", "|")})/)`,
  );
  const counts = { run: 0, parsed: 0 };

  async function runBlock({ code, marks }: Block, page: Place): Promise<void> {
    for (const mark of marks) assert.match(mark, /^(fresh|parse-only(=.+)?)$/);
    const cwd = join(page.cwd, marks.includes("fresh") ? "fresh" : "ready");
    const place = { cwd, env: page.env };
    const commands = code
      .replace(/(^|\s+)#.*/gm, "")
      .replace(/\\\n|(?<=&&|\|)\n/g, " ")
      .replace(/(?<=[ =])\/(?!dev\/)(?=\w)/g, `${cwd}/`)
      .split("\n")
      .filter((line) => line.trim());
    const exempt = marks
      .filter((mark) => mark !== "fresh")
      .flatMap((mark) => (mark.split("=")[1] ?? "").split(","));
    for (const text of exempt) assert(code.includes(text), `no command contains "${text}"`);
    const lasting: Started[] = [];
    try {
      for (const command of commands) {
        if (exempt.some((text) => command.includes(text))) {
          await parseOnly(command, installed, place);
          counts.parsed++;
          continue;
        }
        // Only Node's connections are watched.
        if (/\bcurl /.test(command))
          assert.match(command, ourUrl, `${command}\nis not for one of our servers`);
        const ready = SERVER.test(command) ? /http:\/\/127/ : FOLLOWER.test(command) ? /\n/ : undefined;
        if (ready) lasting.push(await start(command.replace(/ &$/, ""), place, ready));
        else await runToEnd(command, place);
        counts.run++;
      }
    } finally {
      await Promise.all(lasting.map(({ stop }) => stop()));
    }
  }

  const failures: string[] = [];
  for (const [i, { blocks }] of pages.entries()) {
    const scripts = blocks.filter(({ language }) => language === "sh");
    if (scripts.length === 0) continue;
    // Each page's log store and export are the dev log as it stands now.
    await run(
      `mkdir ${i}; cp -a reader ${i}/ready; cp -a reader ${i}/fresh; rm -r ${i}/fresh/.sello
      ln -s ../../node_modules ${i}/fresh/node_modules
      cp -a .sello/dev/*/log-store ${i}/ready/.sello; sello log export ${i}/ready/export --dir ${i}/ready/.sello`,
      project,
    );
    const page = { cwd: join(project.cwd, `${i}`), env: { ...project.env } };
    for (const block of scripts)
      await runBlock(block, page).catch(({ message }) => failures.push(`${block.place}: ${message}`));
  }
  assert(failures.length === 0, failures.join("\n\n"));
  return `${counts.run} run, ${counts.parsed} only parsed`;
}

/** Keeps the variables that the command sets, as a reader's shell would. */
async function runToEnd(command: string, place: Place): Promise<void> {
  const [output = "", ...variables] = (
    await run(`set -a\n{ ${command}; } || exit\nprintf '\\0'; env -0`, place)
  ).split("\0");
  const env = place.env ?? {};
  for (const variable of variables) {
    const [, name, value] = variable.match(/^(\w+)=(.*)/s) ?? [];
    if (name) env[name] = value;
  }
  for (const [name, pattern] of Object.entries(COPIED)) env[name] = output.match(pattern)?.[1] ?? env[name];
  // Between a token's issue and the next command, a page assumes that an agent has used it.
  if (/token issue.*> agent\.jwt/.test(command)) await run("node ../../service.js agent.jwt 1", place);
}
