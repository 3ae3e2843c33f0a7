import { base32crockford } from "@scure/base";
import { z } from "zod";
import { joinBytes, u64 } from "../crypto/bytes.ts";
import { randomBytes } from "../crypto/primitives.ts";
import { SelloError } from "../error.ts";
import type { JsonObject } from "../json.ts";
import { HASH_TEXT, hashArgs, hashText, RECEIPT_VERSION } from "./receipt.ts";

/** One call, as its gateway saw it. What is left out is recorded as undeclared or empty, never invented. */
export interface Access {
  /** When it happened. By default, when it is appended. */
  at?: Date;
  /** With `per-user-token` assurance the actor is a user, and otherwise a service. Default: `shared-token`. */
  actor: { id: string; assurance?: string };
  /** Conarium's own are `query`, `search`, `describe_table` and `list_tables`. */
  tool: string;
  /** The data source, or for `describe_table` the table. */
  target: string;
  /** Only their hash is kept. */
  args?: unknown;
  /** In place of `args`: their hash, as `sha256:` and hex. */
  argsHash?: string;
  dataRefs?: { source: string; object: string; fieldsRequested?: string[] }[];
  /** Default: `complete`. The policy's decision follows from this and from `masking`. */
  status?: "complete" | "error" | "denied";
  policy: { id: string; version: string; rulesApplied?: string[] };
  flags?: string[];
  masking?: { byClass?: Record<string, number>; rowsReturned?: number; rowCapApplied?: boolean };
  /** Exactly what a complete call sent back. Only its hash and length are kept. */
  disclosed?: string | Uint8Array;
  model?: { source: Provenance; provider: string; name: string; version: string };
  client?: { source: Provenance; name: string; version: string };
  /** Where the operator says that results go. */
  destination?: string;
}

type Provenance = "protocol" | "operator-declared";

const name = z.string().min(1);
const names = z.array(z.string()).default([]);
const count = z.int().nonnegative();
const source = z.enum(["protocol", "operator-declared"]);

/** Strict, since a misspelt member would be signed as if nothing had been said. */
const ACCESS = z.strictObject({
  at: z.date().min(0).max(Date.UTC(9999, 0)).optional(),
  actor: z.strictObject({ id: name, assurance: name.default("shared-token") }),
  tool: name,
  target: z.string(),
  args: z.unknown().optional(),
  argsHash: z.string().regex(HASH_TEXT).optional(),
  dataRefs: z.array(z.strictObject({ source: z.string(), object: name, fieldsRequested: names })).default([]),
  status: z.enum(["complete", "error", "denied"]).default("complete"),
  policy: z.strictObject({ id: name, version: z.string(), rulesApplied: names }),
  flags: names,
  masking: z
    .strictObject({
      byClass: z.record(z.string(), count).default({}),
      rowsReturned: count.default(0),
      rowCapApplied: z.boolean().default(false),
    })
    .prefault({}),
  disclosed: z.union([z.string(), z.instanceof(Uint8Array)]).optional(),
  model: z.strictObject({ source, provider: z.string(), name: z.string(), version: z.string() }).optional(),
  client: z.strictObject({ source, name: z.string(), version: z.string() }).optional(),
  destination: name.optional(),
});

/** All of a 0.4 receipt that does not depend on its place in a chain. It shares nothing with `given`. */
export function receiptBody(given: Access): JsonObject {
  const { data: access, error } = ACCESS.safeParse(given);
  if (!access) throw new SelloError("access-invalid", `the access cannot be recorded: ${firstIssue(error)}`);
  const { at = new Date(), actor, status, masking, destination } = access;
  const ts = at.toISOString();
  const denied = status === "denied";
  const maskedCount = Object.values(masking.byClass).reduce((sum, each) => sum + each, 0);
  const disclosed = status === "complete" ? access.disclosed : undefined;
  return {
    v: RECEIPT_VERSION,
    id: ulid(at),
    ts,
    period: { start: ts, end: ts },
    actor: { type: actor.assurance === "per-user-token" ? "user" : "service", ...actor },
    model: access.model ?? { source: "undeclared", provider: null, name: null, version: null },
    client: access.client ?? { source: "undeclared", name: null, version: null },
    destination: { value: destination ?? null, source: destination ? "operator-declared" : "undeclared" },
    request: { tool: access.tool, target: access.target, argsHash: access.argsHash ?? hashArgs(access.args) },
    dataRefs: access.dataRefs,
    policy: { ...access.policy, decision: denied ? "deny" : maskedCount > 0 ? "partial" : "allow" },
    flags: denied ? [...new Set([...access.flags, "denied"])] : access.flags,
    masking: { maskedCount, ...masking },
    disclosure:
      disclosed === undefined
        ? { hash: null, bytes: null, source: "undeclared" }
        : { hash: hashText(disclosed), bytes: Buffer.byteLength(disclosed), source: "measured" },
    outcome: { status, denied },
    consentRef: null,
  };
}

export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

/** 48 bits of time and 80 random ones. Padded to 160, they fall on base32's boundaries. */
export function ulid(at: Date): string {
  return base32crockford.encode(joinBytes([new Uint8Array(2), u64(at.getTime()), randomBytes(10)])).slice(6);
}
