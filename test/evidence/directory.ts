import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { servedLog } from "../support/logs.ts";
import { testNotary } from "../support/notaries.ts";
import { sello } from "../support/processes.ts";

/** A whole Sello directory with a running notary and a log over HTTP, and the command run inside it. */
export async function setUp(options?: Parameters<typeof servedLog>[0]) {
  const served = await servedLog(options);
  const directory = await testNotary({ log: served });
  const { dir, token } = directory;
  const save = (name: string, contents: string | Uint8Array) => writeFileSync(join(dir, name), contents);
  save("token.jwt", token);
  const run = (...args: string[]) => sello(args, { cwd: dir, env: { SELLO_DIR: dir } });
  return { ...directory, served, save, run };
}
