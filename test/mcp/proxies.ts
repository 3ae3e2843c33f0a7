import { onTestFinished } from "vitest";
import { listen } from "../../src/io/listen.ts";
import { type HttpProxyOptions, proxyHttp } from "../../src/service/mcp/proxy/http.ts";
import type { Notary } from "../../src/service/notary.ts";

/** The HTTP proxy in this process, until the current test ends. `seen.hangUps` counts clients that left. */
export async function startProxy(notary: Notary, upstream: string, options: Partial<HttpProxyOptions> = {}) {
  const problems: string[] = [];
  const seen = { hangUps: 0 };
  const proxy = proxyHttp(notary, { upstream, ...options, onProblem: (problem) => problems.push(problem) });
  const listener = await listen({
    fetch(request) {
      request.signal.addEventListener("abort", () => seen.hangUps++);
      return proxy.fetch(request);
    },
  });
  onTestFinished(() => {
    proxy.close();
    void listener.close();
  });
  return { url: `${listener.url}${proxy.path}`, problems, seen };
}
