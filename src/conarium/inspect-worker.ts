import { serveWork } from "../io/worker-pool.ts";
import { inspectBatch } from "./inspect.ts";

serveWork(inspectBatch);
