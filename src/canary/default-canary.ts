import type { Notary } from "../service/notary.ts";
import { createReporter } from "../service/report.ts";
import { type Canary, openCanary } from "./open-canary.ts";
import { unavailable } from "./refusal.ts";

const NO_NOTARY = {};
/** Over HTTP a process makes a server object for each request or session, and they must share one canary. */
const opened = new WeakMap<object, Promise<Canary>>();
const report = createReporter(undefined);

/** This notary's canary, which stays open until the process ends. One that failed to open is tried again. */
export function defaultCanary(notary: Notary | undefined): Promise<Canary> {
  const key = notary ?? NO_NOTARY;
  const canary =
    opened.get(key) ??
    openCanary({ notary }).catch((cause) => {
      opened.delete(key);
      throw unavailable(cause, report);
    });
  opened.set(key, canary);
  return canary;
}
