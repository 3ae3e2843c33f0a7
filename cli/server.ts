import { createSecureContext } from "node:tls";
import type { Command } from "commander";
import type { Hono } from "hono";
import { adminApp, type Monitored } from "../log-server/admin.ts";
import { messageOf, SelloError } from "../src/error.ts";
import { readText } from "../src/io/files.ts";
import { type Certificate, type Listener, listen } from "../src/io/listen.ts";
import { createEvents, type Events } from "./events.ts";
import { hostOption, integerFrom, outputOption, portOption } from "./options.ts";
import { untilStopped } from "./serving.ts";
import { addVariables } from "./variables.ts";

// What a log and a witness share: their listeners, TLS, output, signals and variables.

export interface ServerOptions {
  host: string;
  port: number;
  adminHost: string;
  adminPort?: number;
  tlsCert?: string;
  tlsKey?: string;
  output: "text" | "json";
}

/** Call it after the command's own options, which get their variables here too. */
export function addServerOptions(command: Command, port: number, variablePrefix: string): void {
  command
    .addOption(hostOption())
    .addOption(portOption(port))
    .option("--tls-cert <path>", "speak HTTPS, with this certificate chain in PEM")
    .option("--tls-key <path>", "the certificate's private key")
    .option("--admin-port <port>", "serve /healthz, /readyz and /metrics here", integerFrom(0, 65_535))
    .option("--admin-host <address>", "the address for --admin-port", "127.0.0.1")
    .addOption(outputOption());
  addVariables(command, variablePrefix);
}

interface Served extends Partial<Monitored> {
  app: Hono;
  /** Such as "open log https://log.example/api". */
  title: string;
  vkey: string;
  /** Under which `app` answers. */
  path?: string;
  /** On SIGHUP. */
  reload?(): Promise<void>;
  /** Before listening stops. */
  drain?(): Promise<void>;
}

interface Server {
  events: Events;
  /** Listens until the process is told to stop. */
  run(served: Served): Promise<void>;
}

/** Checks the settings, so that a mistake is found before any store is made. */
export async function prepareServer(options: ServerOptions): Promise<Server> {
  const { host, port, adminHost, adminPort } = options;
  const tls = await readCertificate(options);
  const events = createEvents(options.output);

  async function run({ app, title, vkey, path = "", reload, drain, ...monitored }: Served): Promise<void> {
    const listener = await listen(app, { host, port, tls });
    let admin: Listener | undefined;
    let isStopping = false;
    const renewCertificate = async (): Promise<void> => {
      const renewed = await readCertificate(options);
      if (renewed) listener.replaceCertificate(renewed);
    };
    // What cannot be read again stays as it was.
    const onHangUp = async (): Promise<void> => {
      await Promise.all([renewCertificate().catch(events.problem), reload?.().catch(events.problem)]);
      events.info("reloaded", "reload finished");
    };
    process.on("SIGHUP", onHangUp);
    try {
      if (adminPort !== undefined) {
        const monitor = adminApp({
          async checkReady() {
            if (isStopping) throw new SelloError("stopping", "the server is stopping");
            await monitored.checkReady?.();
          },
          metrics: async () => ((await monitored.metrics?.()) ?? "") + events.metrics(),
        });
        admin = await listen(monitor, { host: adminHost, port: adminPort });
      }
      const endpoint = listener.url + path;
      const stopped = untilStopped(endpoint);
      events.info("listening", `${title}, listening on ${endpoint}`, { endpoint });
      events.info("key", `vkey ${vkey}`, { vkey });
      if (admin) events.info("admin", `health and metrics on ${admin.url}`, { endpoint: admin.url });
      await stopped;
      isStopping = true;
      events.info("stopping", "stopping");
      await drain?.();
    } finally {
      await listener.close();
      await admin?.close();
    }
  }
  return { events, run };
}

async function readCertificate({ tlsCert, tlsKey }: ServerOptions): Promise<Certificate | undefined> {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (!tlsCert || !tlsKey) throw new SelloError("usage", "--tls-cert and --tls-key are given together");
  const cert = await readText(tlsCert, { what: "TLS certificate" });
  const key = await readText(tlsKey, { what: "TLS key" });
  try {
    // An empty one would be taken for none, and every handshake would fail.
    if (!cert || !key) throw new Error("a file is empty");
    createSecureContext({ cert, key });
  } catch (thrown) {
    const problem = `${tlsCert} and ${tlsKey} are not a certificate and its key in PEM`;
    throw new SelloError("tls-invalid", `${problem}: ${messageOf(thrown)}`);
  }
  return { cert, key };
}
