import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type SendMessageRequest, Task, TaskState, type TaskStatus, taskStateToJSON } from "@a2a-js/sdk";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import type { CallResult } from "../notary.ts";
import type { A2aCall } from "./call.ts";
import { snapshot } from "./methods.ts";

const FIRST_POLL_MS = 20;
const SLOWEST_POLL_MS = 1000;
const MAX_FAILED_POLLS = 8;

/** The states in which a task does nothing more by itself. One that waits for credentials may go on unasked. */
const AT_REST = new Map<TaskState | undefined, CallResult>([
  [TaskState.TASK_STATE_COMPLETED, { status: "success" }],
  [TaskState.TASK_STATE_INPUT_REQUIRED, { status: "success" }],
  [TaskState.TASK_STATE_FAILED, { status: "error" }],
  [TaskState.TASK_STATE_CANCELED, { status: "error" }],
  [TaskState.TASK_STATE_REJECTED, { status: "denied", reason: "task-rejected" }],
]);

/** A task as a call last saw it. */
export type Progress = Pick<Task, "id" | "status">;

export function isAtRest(status: TaskStatus | undefined): boolean {
  return AT_REST.has(status?.state);
}

/** What a task's state says of the message that started it. */
function verdictOn({ id, status }: Progress): CallResult {
  const fields = { "a2a.task": id, "a2a.state": taskStateToJSON(status?.state ?? 0) };
  return { status: "success", ...AT_REST.get(status?.state), fields };
}

interface Tasks {
  /**
   * The status of the task that a message continues. Until the executor changes it, the task
   * still reads "input required" although it is running.
   */
  statusBefore(params: SendMessageRequest, call: A2aCall): Promise<TaskStatus | undefined>;
  /** Finishes a call that sent a message. If its task goes on, the outcome is put on record first. */
  conclude(
    call: A2aCall,
    result: Partial<CallResult>,
    task: Progress | undefined,
    stale?: TaskStatus,
  ): Promise<void>;
}

export function followTasks(handler: A2ARequestHandler): Tasks {
  /** For each token and task that is being followed, the status that is known to be stale. */
  const followed = new Map<string, TaskStatus | undefined>();

  const load = async (id: string, { context }: A2aCall): Promise<Task> =>
    snapshot(Task, await handler.getTask({ id, tenant: context.tenant ?? "" }, context));

  const goesOn = ({ status }: Progress, stale?: TaskStatus): boolean =>
    !isAtRest(status) || isDeepStrictEqual(status, stale);

  /** It polls, because that works with any handler, and when another process finishes the task. */
  async function outcomeOf(id: string, call: A2aCall, key: string): Promise<CallResult> {
    let wait = FIRST_POLL_MS;
    for (let failures = 0; failures < MAX_FAILED_POLLS; wait = Math.min(2 * wait, SLOWEST_POLL_MS)) {
      await sleep(wait, undefined, { ref: false });
      const task = await load(id, call).catch(() => undefined);
      if (task && !goesOn(task, followed.get(key))) return { ...verdictOn(task), output: Task.toJSON(task) };
      failures = task ? 0 : failures + 1;
    }
    return { status: "error", outcome: "interrupted", fields: { "a2a.task": id } };
  }

  return {
    async statusBefore({ message }, call) {
      if (!message?.taskId) return undefined;
      return (await load(message.taskId, call).catch(() => undefined))?.status;
    },

    async conclude(call, result, task, stale) {
      if (!task) return call.finish({ status: "success", ...result });
      const answer = { ...verdictOn(task), ...result };
      const key = JSON.stringify([call.token, call.context.tenant, task.id]);
      if (!goesOn(task, stale)) return call.finish(answer);
      const isFollowed = followed.has(key);
      followed.set(key, stale ?? followed.get(key));
      if (isFollowed) return call.finish(answer);

      const later = await call.beginOutcome(task.id);
      const outcome = outcomeOf(task.id, call, key).finally(() => followed.delete(key));
      if (!later) {
        // There can be no second receipt, so this one waits, and says how the task ended.
        const { output: _, ...ending } = await outcome;
        return call.finish({ ...answer, ...ending });
      }
      // If this cannot be stored, or the process dies first, the record says "outcome unknown".
      outcome
        .then((ending) => later.finish({ ...ending, fields: { ...call.fields, ...ending.fields } }))
        .catch(() => {});
      return call.finish(answer);
    },
  };
}
