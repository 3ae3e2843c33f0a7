import type { Payload } from "./payload.ts";
import { type Claim, type Span, unprefixed } from "./span.ts";

/** More spans than any stack of instrumentation puts around one call. */
const MAX_LAYERS = 8;

/** A span, once however many files hold it. */
export interface Node {
  span: Span;
  file: string;
  /** One for each copy. */
  claims: Claim[];
  /** The nearest span above it that tells of a call. */
  above?: Node | null;
  /** The spans next below it that tell of the same call. */
  inner?: Node[];
  /** The call that it tells of, if just one. */
  call?: Call;
}

/** One call, from all the spans that tell of it. */
export interface Call extends Pick<Claim, "name" | "isMcp" | "isTentative" | "peer" | "status"> {
  /** The span that stands for it in a report. */
  node: Node;
  start: number;
  end: number;
  /** Whether a server made it, while answering another. */
  isDownstream: boolean;
  /** What its spans say of its end, which need not agree. */
  statuses: NonNullable<Claim["status"]>[];
  inputs: Payload[];
  outputs: Payload[];
}

/** A span is kept under its id or, if another trace has used that, under this. */
export function keyOf(traceId: string, spanId: string): string {
  return `${traceId}-${spanId}`;
}

export function nodeAt(nodes: Map<string, Node>, traceId: string, spanId: string): Node | undefined {
  const node = nodes.get(spanId);
  return !node || node.span.traceId === traceId ? node : nodes.get(keyOf(traceId, spanId));
}

/**
 * A framework's tool span, the MCP client's under it and the server's under that are one call.
 * Two client spans under one tool span are two: a retry.
 */
export function callsIn(nodes: Map<string, Node>): Call[] {
  const telling = [...nodes.values()].filter(({ span }) => span.claim);
  const outer = new Map<Node, Node>();
  for (const node of telling) {
    const above = callSpanAbove(node, nodes);
    if (!above || !isSameCall(above, node)) continue;
    outer.set(node, above);
    if (!above.inner?.push(node)) above.inner = [node];
  }
  for (const { inner } of telling) inner?.sort((a, b) => a.span.end - b.span.end);

  const calls: Call[] = [];
  const reached = new Set<Node>();
  function add(innermost: Node): void {
    const layers = [innermost];
    for (let up = outer.get(innermost); up && layers.length < MAX_LAYERS; up = outer.get(up)) layers.push(up);
    for (let at = outer.get(innermost); at && !reached.has(at); at = outer.get(at)) reached.add(at);
    calls.push(callOf(layers));
  }
  for (const node of telling) if (!node.inner) add(node);
  // Spans whose parents form a ring have no innermost, and must not escape by it.
  for (const node of telling)
    if (node.inner && !reached.has(node)) calls.push(callOf([{ ...node, inner: undefined }]));
  return calls;
}

/** Each span is passed once in all, and parents that form a ring end the walk. */
export function callSpanAbove(node: Node, nodes: Map<string, Node>): Node | undefined {
  if (!node.span.parentId) return undefined;
  const passed: Node[] = [];
  let found: Node | null | undefined = node.above;
  for (let at = node; found === undefined; ) {
    at.above = null;
    passed.push(at);
    const { traceId, parentId } = at.span;
    const parent = parentId ? nodeAt(nodes, traceId, parentId) : undefined;
    found = !parent ? null : parent.span.claim ? parent : parent.above;
    at = parent ?? at;
  }
  // A span that is its own ancestor would otherwise wrap itself, and be no call.
  for (const each of passed) each.above = found === each ? null : found;
  return node.above ?? undefined;
}

function isSameCall({ span: outer }: Node, { span: inner }: Node): boolean {
  const [around, within] = [outer.claim as Claim, inner.claim as Claim];
  if (within.isMcp && around.isMcp && (outer.kind === "server" || inner.kind !== "server")) return false;
  // The TypeScript server's span has no name for a method that it does not know.
  if (around.name === within.name || within.name === "mcp._OTHER") return true;
  return within.isMcp && !around.isMcp && unprefixed(around.name).includes(within.name);
}

/** @param layers Innermost first. */
function callOf(layers: Node[]): Call {
  const isRequest = ({ span }: Node): boolean => Boolean(span.claim?.isMcp);
  const node = layers.findLast(isRequest) ?? (layers[0] as Node);
  const { start, end, claim } = node.span;
  const { name, isMcp } = claim as Claim;
  const top = layers.at(-1) as Node;
  const call: Call = {
    node,
    name,
    isMcp,
    isTentative: layers.every(({ span }) => span.claim?.isTentative),
    peer: layers.findLast(({ span }) => span.claim?.peer)?.span.claim?.peer,
    status: undefined,
    start,
    end,
    isDownstream: top.above?.span.kind === "server",
    statuses: [],
    inputs: [],
    outputs: [],
  };
  let [isOnly, isLast] = [true, true];
  for (const [i, layer] of layers.entries()) {
    // A span around several attempts has the last one's end, and each may have changed the input.
    isOnly &&= (layer.inner?.length ?? 1) === 1;
    isLast &&= layer.inner?.at(-1) === layers[i - 1];
    if (isOnly) layer.call = call;
    // The tool that a server runs sees arguments after their defaults, and a result before it is wrapped.
    const isInServer = isMcp && !isRequest(layer) && i < layers.indexOf(node);
    // Each attempt would otherwise repeat every copy of the span around them all.
    for (const told of isInServer ? [] : isOnly ? layer.claims : layer.claims.slice(0, 1)) {
      const isFirm = !told.isTentative && told.name === name;
      if (told.input)
        call.inputs = added(call.inputs, isFirm && isOnly ? told.input : { hashes: told.input.hashes });
      if (told.output && isLast)
        call.outputs = added(call.outputs, isFirm ? told.output : { hashes: told.output.hashes });
      // Frameworks turn a tool's error into text for the model, so the request's own span knows best.
      if (told.status && layer === node) call.statuses = added(call.statuses, told.status);
    }
  }
  call.status = call.statuses[0];
  return call;
}

/** A list that is pushed to keeps room for 16 more. Most have one item, and there can be a million calls. */
function added<T>(list: T[], item: T): T[] {
  if (list.length === 0) return [item];
  list.push(item);
  return list;
}
