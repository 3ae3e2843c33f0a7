import { z } from "zod";
import { ConariumError } from "../failure.ts";
import { type Document, readDocument } from "./document.ts";
import { DURATION_ADVICE, parseSkew } from "./time.ts";

const name = z.string().min(1);
const schema = z.object({
  v: z.literal("conarium-mapping-profile/0.1"),
  version: name,
  multiplicity: z.object({ maxStatementsPerReceipt: z.int().min(1).optional() }).optional(),
  exclusions: z.array(z.object({ id: name, version: name })).optional(),
  clocks: z
    .strictObject({
      observation: name.optional(),
      receipt: name.optional(),
      skew: z
        .string()
        .refine((text) => parseSkew(text) !== undefined, DURATION_ADVICE)
        .optional(),
    })
    .optional(),
});

/** An operator's declaration. What it leaves out is undeclared, and has no default. */
export type Profile = Document<z.infer<typeof schema>>;

export function readProfile(path: string): Promise<Profile> {
  return readDocument(path, schema, { what: "Mapping Profile" });
}

/** The declared bound in milliseconds. Of two that differ neither wins, since the result could not show which. */
export function declaredSkew(given: string | undefined, profile: Profile | undefined): number | null {
  const stated = profile?.value.clocks?.skew;
  const statedMs = stated === undefined ? undefined : parseSkew(stated);
  if (given === undefined) return statedMs ?? null;
  const givenMs = parseSkew(given);
  if (givenMs === undefined)
    throw new ConariumError(
      "cannot-begin",
      `the skew cannot be ${JSON.stringify(given)}; ${DURATION_ADVICE}`,
    );
  if (statedMs === undefined || statedMs === givenMs) return givenMs;
  throw new ConariumError(
    "input-invalid",
    `the skew is given as ${given}, but ${profile?.path} declares ${stated}; give only one of them`,
  );
}
