import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { messageOf, SelloError } from "../../../error.ts";
import type { Notary } from "../../notary.ts";
import { createConnection } from "../connection.ts";
import type { Exchange } from "../exchange.ts";
import { type Answer, localToken, type Message, type RpcRequest } from "../message.ts";
import { linesOf } from "./framing.ts";
import {
  ASK_TIMEOUT_MS,
  CANCEL_GRACE_MS,
  MAX_CLIENT_MESSAGE_BYTES,
  MAX_SERVER_MESSAGE_BYTES,
  RESERVED_MS,
  readClientMessage,
  readServerMessage,
  TOO_LARGE,
  taskQuestion,
  writeJson,
} from "./wire.ts";

/** How long running calls and tasks have, once the client's input has ended. */
const DRAIN_MS = 60_000;
/** The same for cancelled calls, which may well have stopped. */
const CANCELLED_DRAIN_MS = 5000;
/** How long the server has at each step of being stopped. */
const EXIT_GRACE_MS = 1000;
const MAX_RECORDING = 256;

interface StdioProxyOptions {
  command: string;
  args: readonly string[];
  input: Readable;
  output: Writable;
  /** Resolves when the proxy should stop without waiting for running calls. */
  stopped: Promise<void>;
  onProblem(message: string): void;
}

/** Runs a stdio server behind the notary. Resolves, once every receipt is on disk, with whether it ended well. */
export async function proxyStdio(notary: Notary, options: StdioProxyOptions): Promise<boolean> {
  const { command, args, input, output, stopped, onProblem } = options;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^SELLO_/i.test(name)));
  const child = spawn(command, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn").catch((cause) => {
    const message = `cannot start the server: ${messageOf(cause)}; after --, give a program that is on PATH or its path, and then each argument as a word of its own`;
    throw new SelloError("usage", message, { cause });
  });
  const exited = once(child, "exit");
  const connection = createConnection(notary);
  const questions = new Map<unknown, (answer: Answer) => void>();
  const working = new Set<Promise<unknown>>();
  let clientGone = false;
  let serverGone = false;
  // A write to a dead server fails, and its exit then ends the calls.
  child.stdin.on("error", () => {});
  output.on("error", () => {
    clientGone = true;
  });

  const toServer = (message: Message): unknown => child.stdin.write(`${writeJson(message)}\n`);
  const written = (text: string): Promise<unknown> => new Promise((resolve) => output.write(text, resolve));
  const toClient = (message: Message | undefined): unknown => message && written(`${writeJson(message)}\n`);

  function abandon(exchange: Exchange): void {
    track(exchange.abandon().then(toClient));
    setTimeout(connection.forget, RESERVED_MS, exchange).unref();
  }

  function track(work: Promise<unknown>): void {
    working.add(work);
    void work.finally(() => working.delete(work));
  }

  function ask(question: RpcRequest): Promise<Answer> {
    return new Promise<Answer>((resolve, reject) => {
      questions.set(question.id, resolve);
      setTimeout(reject, ASK_TIMEOUT_MS).unref();
      toServer(question);
    }).finally(() => questions.delete(question.id));
  }

  function fromClient(line: string | undefined): unknown {
    const read = line === undefined ? TOO_LARGE : readClientMessage(line);
    if ("invalid" in read) return toClient(read.invalid);
    const { message, objection } = read;
    let exchange: Exchange | undefined;
    return track(
      connection.receive(message, {
        token: localToken(message),
        overHttp: false,
        objection,
        hungUp: () => clientGone,
        ask: (method, taskId) => ask(taskQuestion(message as RpcRequest, method, taskId)),
        onCancel: () => setTimeout(() => exchange && abandon(exchange), CANCEL_GRACE_MS).unref(),
        refuse: (_, response) => toClient(response),
        forward(admitted, opened) {
          exchange = opened;
          toServer(admitted);
        },
      }),
    );
  }

  async function readClient(): Promise<void> {
    for await (const line of linesOf(input, MAX_CLIENT_MESSAGE_BYTES)) {
      if (line?.trim() !== "") await fromClient(line);
      if (working.size >= MAX_RECORDING) await Promise.race(working);
      if (child.stdin.writableNeedDrain) await once(child.stdin, "drain");
    }
    await Promise.all(working);
    setTimeout(() => {
      for (const exchange of connection.open.values()) if (exchange.cancelled) abandon(exchange);
    }, CANCELLED_DRAIN_MS).unref();
    // Many servers drop their running calls when their input ends, so it is held open for them.
    const busy = (): boolean =>
      notary.status().running > 0 ||
      [...connection.open.values()].some((open) => !open.ended && !open.cancelled);
    for (const end = Date.now() + DRAIN_MS; !serverGone && busy() && Date.now() < end; ) await sleep(20);
  }

  /** A client that ended its input may still be reading. Only a write tells, and JSON ignores a space. */
  async function lookForClient(): Promise<void> {
    // The end of its input may have come in the same turn as the answer.
    await setImmediate();
    if (input.readableEnded && (await written(" "))) clientGone = true;
  }

  async function readServer(): Promise<void> {
    let sent: Promise<unknown> = Promise.resolve();
    for await (const line of linesOf(child.stdout, MAX_SERVER_MESSAGE_BYTES)) {
      if (line === undefined)
        return onProblem(`the server wrote a line of over ${MAX_SERVER_MESSAGE_BYTES} bytes`);
      const read = readServerMessage(line);
      if (!read) {
        if (line.trim()) onProblem(`the server wrote something other than JSON-RPC: ${line.slice(0, 200)}`);
      } else if (read === "other") {
        sent = sent.then(() => written(`${line}\n`));
      } else if (questions.has(read.response.id)) {
        questions.get(read.response.id)?.(read.response);
      } else {
        const exchange = connection.find(read.response.id);
        const answered =
          exchange?.forwarded && lookForClient().then(() => exchange.answer(read.response, read.wire));
        sent = sent.then(() => answered || undefined).then(toClient);
        track(sent);
      }
      if (output.writableNeedDrain && !clientGone) await written("");
    }
    await sent;
  }

  // A process that the server left behind may hold its output open.
  const afterExit = exited.then(() => sleep(EXIT_GRACE_MS, undefined, { ref: false }));
  const serverEnded = Promise.race([readServer().catch(() => {}), afterExit]).then(() => {
    serverGone = true;
  });
  await Promise.race([readClient().catch(() => {}), serverEnded, stopped]);
  const endedByItself = serverGone;
  input.destroy();
  child.stdin.end();
  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    await Promise.race([exited, sleep(EXIT_GRACE_MS, undefined, { ref: false })]);
    child.kill(signal);
  }
  await serverEnded;
  child.stdout.destroy();
  await Promise.all(working);
  for (const exchange of connection.open.values()) abandon(exchange);
  await Promise.all(working);
  return child.exitCode === 0 || (child.exitCode === null && !endedByItself);
}
