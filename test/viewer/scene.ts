import { onTestFinished } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import type { OwnerOptions, Query } from "../../src/owner/index.ts";
import { serveViewer } from "../../viewer/serve.ts";
import { servedLog } from "../support/logs.ts";
import { cast } from "../support/trails.ts";

/** What a service might call an action, and how each must read on a page. */
export const AWKWARD_ACTIONS = {
  '<img src=x onerror="alert(1)"></script>': '<img src=x onerror="alert(1)"></script>',
  "\x1b[2J\x1b[31mred": "\\u001b[2J\\u001b[31mred",
  "refund\u202egpj.exe": "refund\\u202egpj.exe",
  "=SUM(A1)": "=SUM(A1)",
};

/** A real log over HTTP, and someone to write receipts to it and view them. */
export async function scene() {
  const log = await servedLog({ bits: 8 });
  const who = cast(log.url);
  const options: OwnerOptions = {
    ownerKey: [who.owner],
    registry: who.registry,
    policy: log.policy,
    ownerStore: false,
    pollMs: 100,
  };
  const publish = async (...receipts: Promise<Uint8Array>[]) => log.api.append(await Promise.all(receipts));

  /** `count` receipts called call-0 and so on, a second apart and just past. */
  function calls(count: number) {
    const start = Date.now() - (count + 5) * 1000;
    return Array.from({ length: count }, (_, i) => who.receipt(`call-${i}`, { timestamp: start + i * 1000 }));
  }

  async function view(more: OwnerOptions = {}, query: Query = { tokens: [who.token] }) {
    const viewer = await serveViewer({ ...options, ...more }, query);
    let closing: Promise<void> | undefined;
    const close = () => (closing ??= viewer.close());
    onTestFinished(close);
    const { origin, hash } = new URL(viewer.url);
    return { ...viewer, close, origin, secret: hash.slice(1) };
  }
  return { ...who, log, options, publish, calls, view };
}

export function rootKey() {
  const key = signingKey("root");
  const x = Buffer.from(key.publicKey).toString("base64url");
  return { ...key, jwk: JSON.stringify({ kty: "OKP", crv: "Ed25519", x }) };
}
