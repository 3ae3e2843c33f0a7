import { createHash } from "node:crypto";
import { StreamResponse, TaskState } from "@a2a-js/sdk";
import { canonicalJson } from "../../receipt/action-hash.ts";
import type { CallResult } from "../notary.ts";
import { Denied } from "../refusal.ts";
import type { A2aCall } from "./call.ts";
import { asA2aError, errorOutput, failure } from "./errors.ts";
import { snapshot } from "./methods.ts";
import { isAtRest, type Progress } from "./tasks.ts";

export type Events = AsyncGenerator<StreamResponse, void, undefined>;

/** What differs between sending a message and subscribing to a task. */
interface StreamPlan {
  open(): Events;
  /** Gets the source once no more of its events will be sent. */
  release(source: Events): Promise<unknown>;
  /** `final`: the handler said that the task is at rest, so its status is not a stale one. */
  finish(result: Partial<CallResult>, task: Progress | undefined, final: boolean): Promise<void>;
}

/** Passes events on as they come, except those that tell the client it is over: they wait for the receipt. */
export async function* notarizeStream(call: A2aCall, plan: StreamPlan): Events {
  const hash = arrayHash();
  const held: StreamResponse[] = [];
  let source: Events | undefined;
  let task: Progress | undefined;
  let final = false;
  let error: { thrown: unknown } | undefined;
  // It stays so if the consumer stops at a `yield`.
  let result: Partial<CallResult> = { outcome: "undelivered" };

  try {
    source = plan.open();
    while (!final) {
      // The first event names the task, so it is waited for even if the client has gone.
      const step = await (task ? unlessHungUp(call, source) : source.next());
      if (!step) return;
      if (step.done) break;
      const event = snapshot(StreamResponse, step.value);
      const { payload } = event;
      hash.add(StreamResponse.toJSON(event));
      if (payload?.$case === "task") task = payload.value;
      if (payload?.$case === "statusUpdate")
        task = { id: payload.value.taskId, status: payload.value.status };
      final = payload?.$case === "message" || (payload?.$case === "statusUpdate" && isAtRest(task?.status));
      if (final || hasEnded(task)) held.push(event);
      else yield event;
    }
    result = {};
  } catch (thrown) {
    error = { thrown };
    hash.add(errorOutput(thrown));
    result = thrown instanceof Denied ? failure(thrown) : { status: "error" };
  } finally {
    if (source) plan.release(source).catch(() => {});
    await plan.finish({ ...result, outputHash: hash.digest() }, task, final);
  }
  yield* held;
  if (error) throw asA2aError(error.thrown);
}

/** A task that waits for input is no end: that is how the stream of a continued task begins. */
function hasEnded(task: Progress | undefined): boolean {
  return isAtRest(task?.status) && task?.status?.state !== TaskState.TASK_STATE_INPUT_REQUIRED;
}

function unlessHungUp(
  call: A2aCall,
  source: Events,
): Promise<IteratorResult<StreamResponse, void> | undefined> {
  return new Promise((resolve, reject) => {
    const unwatch = call.onHangUp(() => resolve(undefined));
    source.next().then(resolve, reject).finally(unwatch);
  });
}

/** `hashAction` of an array, without keeping its members. */
function arrayHash(): { add(member: unknown): void; digest(): Uint8Array } {
  const hash = createHash("sha256").update("[");
  let separator = "";
  return {
    add(member) {
      hash.update(separator + canonicalJson(member));
      separator = ",";
    },
    digest: () => hash.update("]").digest(),
  };
}
