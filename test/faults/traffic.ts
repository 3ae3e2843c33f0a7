import { setTimeout } from "node:timers/promises";
import { onTestFinished } from "vitest";
import type { LogApi, Placement } from "../../src/client/log-api.ts";
import { publish } from "../../src/client/publish.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { envelope, provenLookup } from "../log/fixtures.ts";

export type Traffic = ReturnType<typeof startTraffic>;

/** Two writers and a reader for each log process, who remember all that they were told. */
export function startTraffic(clients: LogApi[], log: TrustedLog) {
  const references = Array.from({ length: 256 }, () => randomBytes(32));
  const told = {
    /** With a proof or without. */
    acknowledged: [] as (Placement & { envelope: Uint8Array })[],
    checkpoints: new Set<string>(),
    /** Answers whose proofs did not hold. */
    falsehoods: [] as string[],
    /** For each log process, the appends that it has proved. */
    proved: clients.map(() => 0),
    failedAppends: 0,
    lookups: 0,
  };
  const load = { payloadBytes: 64 };
  let isRunning = true;

  function remembering(client: LogApi): LogApi {
    return {
      ...client,
      async append(envelopes) {
        const reply = await client.append(envelopes);
        for (const [i, result] of reply.results.entries()) {
          if ("index" in result) told.acknowledged.push({ ...result, envelope: envelopes[i] });
        }
        if (reply.proof) told.checkpoints.add(reply.proof.checkpoint);
        return reply;
      },
    };
  }

  function failed(thrown): undefined {
    const isOutage = thrown.code === "unreachable" || thrown.status >= 500 || thrown.status === 429;
    if (!isOutage) told.falsehoods.push(String(thrown));
  }

  /** What is not proved goes again, to the next process, which is how an entry could be doubled. */
  async function write(home: number) {
    for (let round = 0; isRunning; round++) {
      const batch = Array.from({ length: 1 + (round % 12) }, (_, i) =>
        envelope({ reference: references[(7 * round + i) % references.length], bytes: load.payloadBytes }),
      );
      for (let at = home; isRunning; at = (at + 1) % clients.length) {
        const results = await publish(remembering(clients[at]), log, batch).catch(failed);
        if (results?.every((result) => "index" in result)) {
          told.proved[at]++;
          break;
        }
        told.failedAppends++;
        await setTimeout(50);
      }
    }
  }

  async function read(client: LogApi) {
    for (let round = 0; isRunning; round++) {
      try {
        told.checkpoints.add(await client.checkpoint());
        const { checkpoint } = await provenLookup(client, log, references[round % references.length]);
        told.checkpoints.add(checkpoint.note);
        told.lookups++;
        told.checkpoints.add((await client.checkpointCovering(round % checkpoint.size)) ?? "none was kept");
      } catch (thrown) {
        failed(thrown);
      }
      await setTimeout(100);
    }
  }

  const running = clients.flatMap((client, i) => [write(i), write(i), read(client)]);
  async function stop() {
    isRunning = false;
    await Promise.all(running);
  }
  onTestFinished(stop);
  return { told, load, stop };
}
