import { serveWork } from "../src/io/worker-pool.ts";
import { checkJob } from "./signatures.ts";

serveWork(checkJob);
