import { availableParallelism } from "node:os";
import { extname } from "node:path";
import { parentPort, Worker, workerData } from "node:worker_threads";

/** Past this, the thread that hands out the jobs is what holds the work up. */
const MAX_WORKERS = 7;
/** Enough that a worker does not run dry while this thread is busy. */
const JOBS_A_WORKER = 6;
const EXTENSION = extname(import.meta.url);

/** A pure function. Its job, context and result must survive `structuredClone`. */
type Work<Job, Context, Result> = (job: Job, context: Context) => Result | Promise<Result>;

interface PoolOptions<Job, Context, Result> {
  work: Work<Job, Context, Result>;
  /** A module that calls `serveWork(work)`, without its extension. */
  entry: URL;
  /** What all jobs share. Each worker gets one copy. */
  context: Context;
  /** By default, one for each core but the one that this thread has. */
  workers?: number;
}

export interface WorkerPool<Job, Result> {
  /** A job should be some milliseconds of work, or sending it costs more than it saves. */
  run(job: Job): Promise<Result>;
  /** Each worker ends once it has done what it was given, and then this resolves. This thread does any other job. */
  close(): Promise<void>;
}

interface Task<Job, Result> {
  job: Job;
  resolve(result: Result | Promise<Result>): void;
}

/**
 * Spreads jobs over the cores. This thread is one of the hands: it takes a job whenever the workers
 * have enough, so none waits for a worker to start. An idle pool does not keep a process alive.
 */
export function startPool<Job, Context, Result>(
  options: PoolOptions<Job, Context, Result>,
): WorkerPool<Job, Result> {
  const { work, entry, context, workers = Math.min(availableParallelism() - 1, MAX_WORKERS) } = options;
  const waiting: Task<Job, Result>[] = [];
  /** The tasks that each worker has, in the order of its answers; undefined until it is ready. */
  const hands = new Map<Worker, Task<Job, Result>[] | undefined>();
  let isDue = false;
  let isClosed = false;

  function dispatch(): void {
    // No worker gets more than is left for this thread, which would then wait for it at the end.
    for (let depth = 0; !isClosed && depth < JOBS_A_WORKER && waiting.length > depth; depth++) {
      for (const [worker, given] of hands) {
        const task = given?.length === depth ? waiting.shift() : undefined;
        if (!task) continue;
        given?.push(task);
        worker.ref();
        worker.postMessage([task.job]);
      }
    }
    // One job a turn of the event loop, so that answers and sockets are heard in between.
    if (waiting.length === 0 || isDue) return;
    isDue = true;
    setImmediate(workHere);
  }

  function workHere(): void {
    isDue = false;
    const task = waiting.shift();
    dispatch();
    task?.resolve((async () => work(task.job, context))());
  }

  for (let i = 0; i < workers; i++) {
    const worker = startWorker(`${entry.href}${EXTENSION}`, context);
    hands.set(worker, undefined);
    worker.on("message", (result: Result) => {
      const given = hands.get(worker) ?? [];
      hands.set(worker, given);
      given.shift()?.resolve(result);
      if (given.length === 0 && !isClosed) worker.unref();
      dispatch();
    });
    worker.on("error", (error) =>
      process.emitWarning(`a worker thread failed, and others do its work: ${error.message}`),
    );
    // If a job ended the worker by throwing, it throws here too, to its own caller.
    worker.on("exit", () => {
      waiting.unshift(...(hands.get(worker) ?? []));
      hands.delete(worker);
      dispatch();
    });
    worker.unref();
  }

  return {
    run: (job) =>
      new Promise((resolve) => {
        waiting.push({ job, resolve });
        dispatch();
      }),
    async close() {
      isClosed = true;
      // Stopping a thread by force, or by exiting, could catch it inside native code.
      const ending = Array.from(hands.keys(), (worker) => {
        worker.ref();
        worker.postMessage([]);
        return new Promise((resolve) => worker.once("exit", resolve));
      });
      await Promise.all(ending);
    },
  };
}

/** All that a pool's entry module does. */
export function serveWork<Job, Context, Result>(work: Work<Job, Context, Result>): void {
  let previous = Promise.resolve();
  parentPort?.on("message", (message: [Job] | []) => {
    previous = previous.then(async () =>
      message.length === 0
        ? parentPort?.close()
        : parentPort?.postMessage(await work(message[0], workerData)),
    );
  });
  parentPort?.postMessage("ready");
}

function startWorker(url: string, context: unknown): Worker {
  // A job leaves nothing behind, so a large nursery would only be memory.
  const options = { workerData: context, resourceLimits: { maxYoungGenerationSizeMb: 4 } };
  if (EXTENSION !== ".ts") return new Worker(new URL(url), { ...options, execArgv: [] });
  // A worker does not inherit the loader that runs the sources.
  const [loader, entry] = [import.meta.resolve("tsx/esm/api"), url].map((each) => JSON.stringify(each));
  return new Worker(`import(${loader}).then((tsx) => (tsx.register(), import(${entry})));`, {
    ...options,
    eval: true,
    execArgv: ["--conditions=sello-source"],
  });
}
