import { join } from "node:path";
import type { Hono } from "hono";
import { logApp } from "../../log-server/app.ts";
import { openLog } from "../../log-server/log.ts";
import { openLmdbLogStore } from "../../log-server/store/lmdb.ts";
import { httpWitness } from "../../log-server/witness-link.ts";
import { printable } from "../../src/display.ts";
import { messageOf } from "../../src/error.ts";
import { readSigningKey } from "../../src/identity/key-file.ts";
import { openRegistry } from "../../src/identity/registry-source.ts";
import { PATHS } from "../../src/io/directory.ts";
import { listen } from "../../src/io/listen.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { type DevFiles, makeDevFiles, WITNESSES } from "./files.ts";
import { startWitnessProcess } from "./witness-process.ts";

export interface DevNetwork extends DevFiles {
  stop(): Promise<void>;
}

/** A log and its three auditing witnesses on loopback. Resolves once a quorum has cosigned. */
export async function startDevNetwork(
  dir: string,
  { port, open }: { port: number; open?: boolean },
): Promise<DevNetwork> {
  // The port comes first, because the log's key is named after it. Early requests wait for the rest.
  let serve: (app: Hono) => void = () => {};
  const app = new Promise<Hono>((resolve) => {
    serve = resolve;
  });
  const listener = await listen({ fetch: async (request, env) => (await app).fetch(request, env) }, { port });
  const started: (() => Promise<unknown>)[] = [listener.close];
  const stop = async (): Promise<void> => {
    for (const end of started.splice(0).reverse()) await end();
  };
  const onProblem = (problem: unknown): void => console.error(`log: ${printable(messageOf(problem))}`);

  try {
    const files = await makeDevFiles(dir, listener.port);
    const witnesses = WITNESSES.map((name) => startWitnessProcess(files.folder, name));
    started.push(() => Promise.all(witnesses.map((witness) => witness.stop())));
    const urls = await Promise.all(witnesses.map((witness) => witness.url));
    const log = await openLog({
      key: await readSigningKey(join(files.folder, PATHS.logKey.name), "log"),
      policy: await readPolicy(join(files.folder, PATHS.policy.name)),
      registry: open ? undefined : await openRegistry({ dir }),
      store: await openLmdbLogStore(join(files.folder, PATHS.logStore.name)),
      connectWitness: (witness) => httpWitness({ ...witness, url: urls[WITNESSES.indexOf(witness.name)] }),
      onProblem,
    });
    started.push(() => log.close());
    serve(logApp({ url: log.url, api: log, onProblem }));
    await log.checkpoint();
    return { ...files, stop };
  } catch (thrown) {
    await stop();
    throw thrown;
  }
}
