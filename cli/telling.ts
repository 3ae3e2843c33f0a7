import { printable } from "../src/display.ts";
import { heartbeatsClaim } from "../src/identity/heartbeat-claim.ts";
import { parseToken } from "../src/identity/token.ts";
import { tellAnchor } from "../src/service/anchor/tell.ts";
import { reportFailure } from "./exit.ts";

/** Tells each anchor, even if another fails, and then throws if any did. It warns of those that are left out. */
export async function tellAnchors(
  urls: readonly string[],
  token: string,
  print: (line: string) => void,
): Promise<void> {
  const untold = new Set(heartbeatsClaim(parseToken(token).claims)?.anchors);
  const failures: unknown[] = [];
  for (const result of await Promise.allSettled(urls.map((url) => tellAnchor(url, token)))) {
    if (result.status === "rejected") {
      failures.push(result.reason);
      continue;
    }
    const { service, interval, until } = result.value;
    untold.delete(service);
    print(printable(`told   ${service}: a heartbeat every ${interval} s until ${until}`));
  }
  for (const failure of failures.slice(0, -1)) reportFailure(failure);
  if (failures.length > 0) throw failures.at(-1);
  if (untold.size === 0) return;
  const note = `sello: not told here: ${[...untold].join(", ")}; an anchor is silent until it is called, or told with "sello token tell"`;
  console.error(printable(note));
}
