import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { httpLog } from "../../src/client/http-log.ts";
import { generateKey, readPublicKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { originOf } from "../../src/receipt/log-url.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { startSello } from "./processes.ts";
import { tempDir } from "./temp-dir.ts";

/**
 * `sello log serve` and one `sello witness serve`, as real processes on LMDB in a temporary folder.
 * `log.policy` in `dir` points at both. Everything is killed when the current test ends.
 *
 * @param args For the log, in place of `--open`.
 */
export async function logProcesses({
  url = "https://log.test/api",
  args = ["--open"],
  dir = tempDir(),
} = {}) {
  const vkey = async (role: "log" | "witness", kid: string) => {
    const path = await writeKeyFiles(join(dir, `${role}.key.json`), generateKey(role, { kid }));
    return formatVkey(noteKey(kid, role, (await readPublicKey(path, role)).publicKey));
  };
  const [logVkey, witnessVkey] = [await vkey("log", originOf(url)), await vkey("witness", "witness.test/w1")];
  const savePolicy = (logUrl = "", witnessUrl = "") => {
    const text = `log ${logVkey} ${logUrl}\nwitness w1 ${witnessVkey} ${witnessUrl}\nquorum w1\n`;
    writeFileSync(join(dir, "log.policy"), text);
    return text;
  };

  async function serve(words: string[], port = "0") {
    const program = startSello([...words, "--dir", dir, "--port", port]);
    const [, endpoint] = await program.printed(/listening on (\S+)\n/);
    /** Starts it again on the same port, once this one has ended. */
    const restart = () => serve(words, new URL(endpoint).port);
    return { ...program, endpoint, restart };
  }
  /** Another process on the log's store. */
  const startLog = () => serve(["log", "serve", ...args]);

  savePolicy();
  const witness = await serve(["witness", "serve"]);
  savePolicy("", witness.endpoint);
  const log = await startLog();
  const policyText = savePolicy(log.endpoint, witness.endpoint);
  return {
    url,
    dir,
    policyText,
    policy: parsePolicy(policyText),
    log,
    witness,
    startLog,
    client: httpLog(log),
  };
}
