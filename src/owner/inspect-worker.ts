import { serveWork } from "../io/worker-pool.ts";
import { inspect } from "./inspect.ts";

serveWork(inspect);
