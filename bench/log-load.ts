// The load shares the cores with what it measures. So it writes HTTP straight to sockets that it
// keeps open, and checks the proofs in the replies only after the clock has stopped.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import type { AppendReply, LogApi } from "../src/client/log-api.ts";
import { publish } from "../src/client/publish.ts";
import { appendReplyJson, decodeReply } from "../src/client/wire.ts";
import { encodeLeaf } from "../src/tlog/leaf.ts";
import { hashLeaf, verifyInclusion } from "../src/tlog/merkle.ts";
import type { TrustedLog } from "../src/tlog/policy.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../src/tlog/witnessed.ts";
import { ENVELOPE_BYTES, envelopesOf } from "./log-envelopes.ts";

const KINDS = {
  batch: { path: "entries/batch", type: "application/cbor-seq", connections: 12 },
  single: { path: "entries", type: "application/cose", connections: 1024 },
};
export type Kind = keyof typeof KINDS;
export type Exchange = [sent: Uint8Array, reply: Uint8Array];

interface Connection {
  /** One at a time. It rejects unless the answer is 200, which the log gives only with a proof. */
  post(body: Uint8Array): Promise<Uint8Array>;
  close(): void;
}

async function openConnection(endpoint: string, kind: Kind): Promise<Connection> {
  const { hostname, port, pathname } = new URL(`${endpoint}/${KINDS[kind].path}`);
  const head = `POST ${pathname} HTTP/1.1\r\nhost: ${hostname}\r\ncontent-type: ${KINDS[kind].type}\r\n`;
  const socket = connect({ host: hostname, port: Number(port), noDelay: true });
  await once(socket, "connect");
  let waiting: { resolve(reply: Uint8Array): void; reject(reason: unknown): void } | undefined;
  let held: Buffer | undefined;
  socket.on("error", (error) => waiting?.reject(error));
  socket.on("close", () => waiting?.reject(new Error(`${endpoint} hung up`)));
  socket.on("data", (chunk: Buffer) => {
    held = held ? Buffer.concat([held, chunk]) : chunk;
    const start = held.indexOf("\r\n\r\n") + 4;
    const headers = held.toString("latin1", 0, start);
    if (!(held.length >= start + Number(/content-length: (\d+)/i.exec(headers)?.[1]))) return;
    if (headers.startsWith("HTTP/1.1 200")) waiting?.resolve(held.subarray(start));
    else waiting?.reject(new Error(`${endpoint} answered ${held.toString("utf8", 0, 1000)}`));
    held = undefined;
  });
  return {
    post: (body) =>
      new Promise((resolve, reject) => {
        waiting = { resolve, reject };
        socket.cork();
        socket.write(`${head}content-length: ${body.length}\r\n\r\n`, "latin1");
        socket.write(body);
        socket.uncork();
      }),
    close: () => void socket.destroy(),
  };
}

function openConnections(endpoints: string[], kind: Kind): Promise<Connection[]> {
  const open = (_: unknown, i: number): Promise<Connection> =>
    openConnection(endpoints[i % endpoints.length] as string, kind);
  return Promise.all(Array.from({ length: KINDS[kind].connections }, open));
}

/** Posts each body as soon as a connection is free, and returns the envelopes answered a second. */
export async function postAll(
  endpoints: string[],
  kind: Kind,
  bodies: Iterable<Uint8Array>,
  onReply?: (exchange: Exchange) => void,
): Promise<number> {
  const connections = await openConnections(endpoints, kind);
  const next = bodies[Symbol.iterator]();
  const start = performance.now();
  let bytes = 0;
  await Promise.all(
    connections.map(async ({ post, close }) => {
      for (let body = next.next(); !body.done; body = next.next()) {
        const reply = await post(body.value);
        onReply?.([body.value, reply]);
        bytes += body.value.length;
      }
      close();
    }),
  );
  return ((bytes / ENVELOPE_BYTES) * 1000) / (performance.now() - start);
}

/** `postAll`, which then throws unless every envelope was proved to be witnessed. */
export async function witnessedRate(
  endpoints: string[],
  log: TrustedLog,
  kind: Kind,
  bodies: Uint8Array[],
): Promise<number> {
  const exchanges: Exchange[] = [];
  const rate = await postAll(endpoints, kind, bodies, (exchange) => exchanges.push(exchange));
  await (kind === "batch" ? checkBatches : checkSingles)(log, exchanges);
  return rate;
}

/** Posts each envelope when it is due, whatever became of earlier ones, and times it from then to its proof. */
export async function witnessedLatencies(
  endpoint: string,
  log: TrustedLog,
  envelopes: Uint8Array[],
  perSecond: number,
): Promise<number[]> {
  const idle = await openConnections([endpoint], "single");
  const exchanges: Exchange[] = [];
  async function send(envelope: Uint8Array, due: number): Promise<number> {
    const connection = idle.shift() ?? (await openConnection(endpoint, "single"));
    exchanges.push([envelope, await connection.post(envelope)]);
    idle.push(connection);
    return performance.now() - due;
  }
  const start = performance.now();
  const sent: Promise<number>[] = [];
  for (const [i, envelope] of envelopes.entries()) {
    const due = start + (i * 1000) / perSecond;
    while (performance.now() < due) await setTimeout(1);
    sent.push(send(envelope, due));
  }
  const latencies = await Promise.all(sent);
  for (const connection of idle) connection.close();
  checkSingles(log, exchanges);
  return latencies;
}

async function checkBatches(log: TrustedLog, exchanges: Exchange[]): Promise<void> {
  for (const [batch, reply] of exchanges) {
    const append = async (): Promise<AppendReply> => decodeReply(appendReplyJson, reply, log.url);
    const results = await publish({ append } as unknown as LogApi, log, envelopesOf(batch));
    const refusal = results.find((result) => "code" in result);
    if (refusal) throw new Error(`an entry was not proved: ${refusal.message}`);
  }
}

function checkSingles(log: TrustedLog, exchanges: Exchange[]): void {
  const heads = new Map<string, WitnessedCheckpoint>();
  for (const [envelope, reply] of exchanges) {
    const { index, proof } = JSON.parse(new TextDecoder().decode(reply));
    const head = heads.get(proof.checkpoint) ?? verifyWitnessedCheckpoint(proof.checkpoint, log);
    heads.set(proof.checkpoint, head);
    const hash = hashLeaf(encodeLeaf({ type: "receipt", time: proof.time, envelope }));
    const path = proof.path.map((text: string) => Buffer.from(text, "base64"));
    if (!verifyInclusion([{ index, hash }], head, path)) throw new Error(`entry ${index} was not proved`);
  }
}
