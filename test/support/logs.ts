import { onTestFinished } from "vitest";
import { logApp } from "../../log-server/app.ts";
import { createTestLog, type TestLogOptions } from "../../log-server/testing.ts";
import { httpLog } from "../../src/client/http-log.ts";
import type { LogApi } from "../../src/client/log-api.ts";
import { listen } from "../../src/io/listen.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";

/** An in-process log, closed when the current test ends. */
export async function testLog(options?: TestLogOptions) {
  const log = await createTestLog(options);
  onTestFinished(() => log.close());
  return log;
}

/** Serves any `LogApi` on loopback until the current test ends. */
export async function serveApi(url: string, api: LogApi, onProblem?: (problem: unknown) => void) {
  const listener = await listen(logApp({ url, api, onProblem }));
  onTestFinished(() => listener.close());
  const endpoint = `${listener.url}${new URL(url).pathname.replace(/\/$/, "")}`;
  return { endpoint, client: httpLog({ endpoint }), stopServing: () => listener.close() };
}

/**
 * A test log over real HTTP, with a policy that points at it. `api` is the honest log, in process,
 * and `client` is what is served.
 *
 * @param wrap Makes what is served differ, such as `(api) => ({ ...api, lookup: lie })`.
 */
export async function servedLog({
  wrap,
  ...options
}: TestLogOptions & { wrap?: (api: LogApi) => LogApi } = {}) {
  const log = await testLog(options);
  const served = await serveApi(log.url, wrap?.(log.api) ?? log.api);
  const policyText = log.policyText.replace(/^log .*/, (line) => `${line} ${served.endpoint}`);
  return { ...log, ...served, policyText, policy: parsePolicy(policyText) };
}
