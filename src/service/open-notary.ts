import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expected, messageOf, SelloError } from "../error.ts";
import { createTokenVerifier } from "../identity/token-verifier.ts";
import { defaultPath } from "../io/directory.ts";
import { NO_OUTPUT } from "../receipt/body.ts";
import { openKeeper } from "./anchor/keeper.ts";
import { createLearner } from "./anchor/learn.ts";
import { type Authorization, createAuthorizer, type Recipient, recipientOf } from "./authorize.ts";
import { createCall, createWrap } from "./call.ts";
import { contentsOf, type Draft, draftOf } from "./draft.ts";
import type { Call, CallRequest, CallResult, Notary, NotaryStatus } from "./notary.ts";
import { audiencesOf, issuersOf, type NotaryOptions, publishingPolicy, registryIfAny } from "./options.ts";
import { openOutbox } from "./outbox/outbox.ts";
import { createRecorder } from "./recorder.ts";
import { CallRefused } from "./refusal.ts";
import { createReporter } from "./report.ts";
import { openServiceKey } from "./service-key.ts";
import { checkOptions, requireActionType } from "./usage.ts";

const DEFAULT_MAX_PENDING_BYTES = 64 * 1024 * 1024;
const DEFAULT_MAX_HEARTBEATS_PER_MINUTE = 6000;
const DEFAULT_TIMEOUT_MS = 10_000;
/** A batch costs the log, its witnesses and the proof's check about the same whatever its size. */
const LINGER_MS = 100;
const KEY_REFRESH_MS = 2000;
const POLL_MS = 5;
const INTERRUPTED: CallResult = { status: "error", outcome: "interrupted", outputHash: NO_OUTPUT };

/**
 * Opens a service's notary, and starts to publish whatever an earlier one left in the outbox.
 *
 * @example
 * const notary = await openNotary();
 * const refund = notary.wrap("payments.refund", handler);
 * await refund({ order: 7 }, { token });
 * await notary.close();
 */
export async function openNotary(options: NotaryOptions = {}): Promise<Notary> {
  checkOptions(options);
  const { dir, connect, waitForProofMs, maxPendingBytes = DEFAULT_MAX_PENDING_BYTES } = options;
  const onError = createReporter(options.onError);
  const key = await openServiceKey(
    options.serviceKey ?? defaultPath("serviceKey", dir),
    options.service ?? (process.env.SELLO_SERVICE?.trim() || undefined),
    await registryIfAny(options),
  );
  const { service } = key;
  const policy = await publishingPolicy(options);
  const authority = {
    service,
    key: key.current,
    logs: policy.logs.map(({ url }) => url),
    verifyToken: await createTokenVerifier(issuersOf(options), onError),
    audiences: audiencesOf(options, service),
    allowTokensWithoutOwnerKey: options.allowTokensWithoutOwnerKey,
  };
  const folder = options.outbox ?? defaultPath("outbox", dir);
  const outbox = await openOutbox({
    folder,
    policy,
    connect,
    lingerMs: waitForProofMs ? 0 : LINGER_MS,
    onError,
  });
  const recorder = createRecorder({ service, outbox, maxPendingBytes, waitForProofMs, onError });
  const keeper = await openKeeper({
    service,
    outbox: resolve(folder),
    maxHeartbeatsPerMinute: options.maxHeartbeatsPerMinute ?? DEFAULT_MAX_HEARTBEATS_PER_MINUTE,
    recipientOf: (token) => recipientOf(token, authority),
    obstacleTo({ logs }) {
      if (key.isRevoked()) return "the service's key is revoked";
      // In a long outage, heartbeats alone must not fill the outbox and so stop the service's calls.
      const full = logs.find((log) => outbox.pendingBytes(log) >= maxPendingBytes / 2);
      return full && `too many receipts wait for ${full}`;
    },
    emit: recorder.beat,
    onError,
  }).catch(async (thrown) => {
    await outbox.stop();
    await outbox.close();
    throw thrown;
  });
  const { authorize: authorizeToken, anchor } = createLearner(
    service,
    createAuthorizer(authority),
    keeper,
    onError,
  );
  const keyTimer = setInterval(refreshKey, KEY_REFRESH_MS).unref();
  let running = 0;
  let closing: Promise<void> | undefined;
  /** Set if `close` gave up on a running call. The last such call then gives up the journals. */
  let isOverdue = false;

  function refreshKey(): void {
    key.refresh().catch((cause) => {
      const message = `still signing with the key ${key.current().kid}: ${messageOf(cause)}`;
      onError(new SelloError("key-refresh-failed", message, { cause }));
    });
  }

  function leave(): void {
    if (--running === 0 && isOverdue) outbox.close().catch(() => {});
  }

  function checkOpen(): void {
    if (closing) throw new CallRefused(503, "notary-closed", "the service is shutting down; try again later");
  }

  function checkKey(): void {
    if (!key.isRevoked()) return;
    const revoked = new CallRefused(503, "key-revoked", "the service's key is revoked, and needs replacing");
    onError(revoked);
    throw revoked;
  }

  async function deny(recipient: Recipient, draft: Draft, refusal: CallRefused): Promise<void> {
    const contents = contentsOf(draft, { status: "denied", reason: refusal.code }, onError);
    // If there is no room for the receipt, that is reported, and the caller still hears the first cause.
    refusal.receipt = await recorder.write(recipient, contents).catch((thrown) => void expected(thrown));
    if (refusal.status === 500) onError(refusal);
  }

  async function record(
    request: CallRequest,
    { recipient, refusal }: Authorization,
  ): Promise<Call["finish"]> {
    if (!recipient) {
      if (refusal) throw refusal;
      return async () => void leave();
    }
    checkKey();
    const { draft, refusal: unfit } = draftOf(request);
    const denial = refusal ?? unfit;
    if (denial) {
      await deny(recipient, draft, denial);
      throw denial;
    }
    const replace = await recorder.open(recipient, contentsOf(draft, INTERRUPTED, onError));
    return async (result) => replace(contentsOf(draft, result, onError), leave);
  }

  async function begin(request: CallRequest): Promise<Call> {
    checkOpen();
    requireActionType(request.actionType);
    running++;
    try {
      const authorization = await authorizeToken(request.token);
      const { claims, recipient } = authorization;
      return createCall({ claims, notarized: recipient !== undefined }, await record(request, authorization));
    } catch (thrown) {
      leave();
      throw thrown;
    }
  }

  async function close(timeoutMs: number): Promise<void> {
    clearInterval(keyTimer);
    const deadline = performance.now() + timeoutMs;
    await keeper.stop();
    while (running > 0 && performance.now() < deadline) await sleep(POLL_MS);
    await outbox.flush(deadline - performance.now());
    await outbox.stop();
    const { depth } = outbox.status();
    if (depth + running > 0) {
      const message = `closed with receipts unpublished (${depth}) or calls running (${running}); they stay in ${folder} for the next start, or for "sello outbox publish"`;
      onError(new SelloError("outbox-not-empty", message));
    }
    // A running call may yet finish, so until then no sibling may take it for interrupted.
    isOverdue = running > 0;
    if (!isOverdue) await outbox.close();
  }

  const status = (): NotaryStatus => ({ running, anchored: keeper.count(), ...outbox.status() });
  return {
    service,
    begin,
    wrap: createWrap(begin),
    status,
    rotateKey: key.rotate,
    async anchor(token) {
      checkOpen();
      checkKey();
      return anchor(token);
    },
    async check(token) {
      const { claims, recipient, refusal } = await authorizeToken(token);
      if (refusal) throw refusal;
      return { claims, notarized: recipient !== undefined };
    },
    async flush(timeoutMs = DEFAULT_TIMEOUT_MS) {
      await outbox.flush(timeoutMs);
      return status();
    },
    close(timeoutMs = DEFAULT_TIMEOUT_MS) {
      closing ??= close(timeoutMs);
      return closing;
    },
  };
}
