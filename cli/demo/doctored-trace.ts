import { diverge } from "../../src/owner/divergence/diverge.ts";
import { ACCUSATIONS, describeEntry, summaryOf } from "../../src/owner/divergence/report.ts";
import { parseTraces } from "../../src/owner/divergence/traces.ts";
import { reconstruct } from "../../src/owner/owner.ts";
import { heading, insist, say } from "./narrate.ts";
import type { Stage } from "./story.ts";

interface OtlpSpan {
  traceId: string;
  spanId: string;
}

export async function doctoredTrace({ dir, token, tracer }: Stage): Promise<void> {
  heading("3. The owner compares the agent's OpenTelemetry trace with the receipts.");
  const report = await reconstruct({ dir, tokens: [token] });
  const exported = JSON.parse(await tracer.export());
  const honest = diverge(report, parseTraces({ "trace.json": exported }));
  insist(
    honest.agreed.length === 4 && honest.verdict === "verified",
    "an honest trace agrees with the receipts",
  );
  say(`As it was recorded: ${summaryOf(honest)}`);

  say("");
  say("The agent deletes the failed refund, invents one for order 8, and edits 9000 euros to 90.");
  const scopes: { spans: OtlpSpan[] }[] = exported.resourceSpans[0].scopeSpans;
  const spanWith = (text: string): OtlpSpan =>
    scopes.flatMap(({ spans }) => spans).find((span) => JSON.stringify(span).includes(text)) as OtlpSpan;
  const rewritten = (span: OtlpSpan, from: string, to: string): OtlpSpan =>
    JSON.parse(JSON.stringify(span).replace(from, to));
  const [refunded, failed, denied] = [spanWith("refunded 40"), spanWith("no order 99"), spanWith(":9000")];
  Object.assign(denied, rewritten(denied, ":9000", ":90"));
  for (const scope of scopes) scope.spans = scope.spans.filter(({ traceId }) => traceId !== failed.traceId);
  scopes.push({
    spans: [{ ...rewritten(refunded, 'order\\":7', 'order\\":8'), spanId: "0123456789abcdef" }],
  });

  const doctored = diverge(report, parseTraces({ "trace.json": exported }));
  for (const kind of ACCUSATIONS) {
    const [entry, another] = doctored[kind];
    insist(entry !== undefined && another === undefined, `exactly one call is ${kind}`);
    say(`${kind}: ${describeEntry(entry)}`);
  }
}
