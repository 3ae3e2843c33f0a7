import { LRUCache } from "lru-cache";
import { member } from "../../json.ts";
import type { Call, Notary, ReceiptId } from "../notary.ts";
import { outputOf, statusOf } from "./action.ts";
import { type Answer, RPC, type RpcError, type RpcRequest } from "./message.ts";

const FIRST_POLL_MS = 25;
const SLOWEST_POLL_MS = 1000;
const MAX_FAILED_POLLS = 10;
const REMEMBERED_TASKS = 10_000;

/** Asks the server about a task, without the client seeing it. */
export type AskServer = (method: "tasks/get" | "tasks/result", taskId: string) => Promise<Answer>;

interface TaskHandle {
  taskId: string;
  /** How long the server keeps the task. */
  ttl?: number;
  /** From revision 2026-07-28, `tasks/get` carries the result and there is no `tasks/result`. */
  inline: boolean;
}

/** Asks the server now, and resolves with the outcome's receipt if the task has ended. */
type Look = () => Promise<ReceiptId | undefined>;

// On a stateless server the client asks about a task on another connection than started it.
const watched = new WeakMap<Notary, LRUCache<string, Look>>();

export function taskHandleIn({ params }: RpcRequest, { result }: Answer): TaskHandle | undefined {
  const inline = member(result, "resultType") === "task";
  const task = inline ? result : params?.task && member(result, "task");
  const taskId = member(task, "taskId");
  const ttl = member(task, inline ? "ttlMs" : "ttl");
  if (typeof taskId !== "string") return undefined;
  return { taskId, inline, ttl: typeof ttl === "number" ? ttl : undefined };
}

export function hasEnded(task: unknown): boolean {
  return ["completed", "failed", "cancelled"].includes(member(task, "status") as string);
}

/** Resolves with the receipt of a task's outcome once that is on disk, or at once if the task goes on. */
export async function outcomeReceipt(
  notary: Notary,
  session: string | undefined,
  taskId: unknown,
): Promise<ReceiptId | undefined> {
  return watched.get(notary)?.get(JSON.stringify([session, taskId]))?.();
}

/**
 * Follows a task to its end, whether or not the client does, and finishes `call` with the outcome.
 * Only the server's answers to us count, so nothing that a client sends can change the receipt.
 */
export function watchTask(
  notary: Notary,
  session: string | undefined,
  { task, call, ask }: { task: TaskHandle; call: Call; ask: AskServer },
): void {
  let finished: Promise<ReceiptId | undefined> | undefined;
  let failures = 0;

  const look: Look = async () => {
    if (finished) return finished;
    try {
      const answer = await outcomeOf(task, ask);
      failures = 0;
      if (answer) finished ??= call.finish({ status: answer.status, output: outputOf(answer) });
    } catch (thrown) {
      if (member(thrown, "code") === RPC.invalidParams || ++failures >= MAX_FAILED_POLLS)
        finished ??= call.finish({ status: "error", outcome: "interrupted" });
    }
    return finished;
  };

  // The client chooses the ttl, and a short one must not let the outcome vanish between two polls.
  const slowest = Math.max(FIRST_POLL_MS, Math.min(SLOWEST_POLL_MS, (task.ttl || Infinity) / 2));
  const poll = (delay: number): void => {
    setTimeout(async () => {
      // The notary reports a receipt that it could not store, and a client that asks is told.
      await look().catch(() => undefined);
      if (!finished) poll(Math.min(delay * 2, slowest));
    }, delay).unref();
  };
  poll(FIRST_POLL_MS);

  const tasks = watched.get(notary) ?? new LRUCache<string, Look>({ max: REMEMBERED_TASKS });
  watched.set(notary, tasks.set(JSON.stringify([session, task.taskId]), look));
}

/** Undefined while the task runs. Throws if the server cannot say. */
async function outcomeOf(
  { taskId, inline }: TaskHandle,
  ask: AskServer,
): Promise<(Answer & { status: "success" | "error" }) | undefined> {
  const { result: task, error } = await ask("tasks/get", taskId);
  if (error) throw error;
  if (!hasEnded(task)) return undefined;
  const status = member(task, "status");
  if (status === "cancelled") return { status: "error", result: { status } };
  const answer = inline
    ? { result: member(task, "result"), error: member(task, "error") as RpcError | undefined }
    : await ask("tasks/result", taskId);
  if (status === "completed" && answer.error) throw answer.error;
  return { ...answer, status: status === "completed" ? statusOf(answer) : "error" };
}
