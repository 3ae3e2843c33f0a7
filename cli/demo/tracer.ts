import { context, propagation, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";

export interface AgentTracer {
  /** Does what an agent framework does: a GenAI span around the MCP client's own. */
  tool<Result>(name: string, args: unknown, run: () => Promise<Result>): Promise<Result>;
  /** The spans that have ended, as OTLP JSON. */
  export(): Promise<string>;
  stop(): void;
}

/** Sets the OpenTelemetry SDK up for this process, which is where the MCP SDK looks for it. */
export function startTracer(): AgentTracer {
  const exporter = new InMemorySpanExporter();
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  trace.setGlobalTracerProvider(provider);
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  propagation.setGlobalPropagator(new W3CTraceContextPropagator());
  const tracer = provider.getTracer("demo-agent");
  return {
    tool(name, args, run) {
      const attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": JSON.stringify(args),
      };
      return tracer.startActiveSpan(`execute_tool ${name}`, { attributes }, async (span) => {
        try {
          const result = await run();
          span.setAttribute("gen_ai.tool.call.result", JSON.stringify(result));
          return result;
        } catch (thrown) {
          span.setStatus({ code: SpanStatusCode.ERROR, message: String(thrown) });
          throw thrown;
        } finally {
          span.end();
        }
      });
    },
    async export() {
      await provider.forceFlush();
      return new TextDecoder().decode(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans()));
    },
    stop() {
      for (const api of [trace, context, propagation]) api.disable();
    },
  };
}
