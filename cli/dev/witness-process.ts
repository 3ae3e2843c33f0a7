import { fork } from "node:child_process";
import { extname, join } from "node:path";
import { SelloError } from "../../src/error.ts";
import { PATHS } from "../../src/io/directory.ts";

const MAIN = join(import.meta.dirname, `../main${extname(import.meta.filename)}`);

export interface WitnessProcess {
  url: Promise<string>;
  stop(): Promise<void>;
}

/** Runs `sello witness serve --audit`. It ends when this process does, however that ends. */
export function startWitnessProcess(folder: string, name: string): WitnessProcess {
  const settings = {
    "--witness-key": join(folder, `${name}.key.json`),
    "--store": join(folder, `${name}-store`),
    "--policy": join(folder, PATHS.policy.name),
    "--port": "0",
  };
  const child = fork(MAIN, ["witness", "serve", "--audit", ...Object.entries(settings).flat()], {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const exited = new Promise<void>((resolve) => child.on("exit", () => resolve()));
  return {
    url: new Promise((resolve, reject) => {
      child.on("message", ({ url }: { url: string }) => resolve(url)).on("error", reject);
      exited.then(() => reject(new SelloError("witness-failed", `the witness ${name} could not start`)));
    }),
    stop() {
      child.kill();
      return exited;
    },
  };
}
