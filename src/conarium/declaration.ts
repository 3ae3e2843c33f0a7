import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { canonicalJson } from "../receipt/action-hash.ts";
import { firstIssue } from "./access.ts";
import { ConariumError } from "./failure.ts";
import { parseJson } from "./json.ts";
import { hashText } from "./receipt.ts";

export const DECLARATION_VERSION = "conarium-coverage/0.2";

const count = z.int().nonnegative();
const names = z.array(z.string());

const DECLARATION = z
  .object({
    v: z.enum(["conarium-coverage/0.1", DECLARATION_VERSION]),
    id: z.string().min(1),
    ts: z.string(),
    period: z.object({ start: z.string(), end: z.string() }),
    declaredScope: names.min(1),
    chain: z.object({
      firstSeq: z.int(),
      lastSeq: z.int(),
      count,
      contiguous: z.boolean(),
      gaps: z.array(z.object({ expectedSeq: z.int(), foundSeq: z.int() })),
      windowStartPinned: z.boolean().optional(),
      expectedFirstSeq: z.int().nullable().optional(),
    }),
    decisions: z.object({ allow: count, partial: count, deny: count }),
    coverage: z.object({
      declared: count,
      accessed: count,
      notRecorded: count,
      unassignedReceiptCount: count.optional(),
      accessedObjects: names,
      notRecordedObjects: names,
    }),
    sig: z.object({ alg: z.string(), keyId: z.string(), value: z.string() }),
  })
  .refine(({ v, coverage }) => v !== DECLARATION_VERSION || coverage.unassignedReceiptCount !== undefined, {
    path: ["coverage", "unassignedReceiptCount"],
    error: "0.2 requires it",
  });

/** A signed statement of which objects in a scope have recorded access, and whether the chain has gaps. */
export type Declaration = z.infer<typeof DECLARATION>;

/** What the signature is of. */
export function declarationHash(declaration: object): string {
  return hashText(canonicalJson({ ...declaration, sig: undefined }));
}

/** Members that the schema does not know are left out of `declaration`, but not out of `hash`. */
export function parseDeclaration(
  bytes: Uint8Array,
  path: string,
): { declaration: Declaration; hash: string } {
  if (!isUtf8(bytes)) throw new ConariumError("input-invalid", `${path} is not UTF-8 text; save it as UTF-8`);
  const value = parseJson(new TextDecoder().decode(bytes), path);
  const { data, error } = DECLARATION.safeParse(value);
  if (data) return { declaration: data, hash: declarationHash(value as object) };
  throw new ConariumError("input-invalid", `${path} is not a coverage declaration: ${firstIssue(error)}`);
}
