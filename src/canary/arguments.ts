import { z } from "zod";

// Ranges are checked later, so that a wrong value gets Occam's `invalid_arguments` and not an SDK's error.

export const ISSUE_ARGUMENTS = z.object({
  session_id: z
    .string()
    .nullish()
    .describe("1 to 128 of A-Z, a-z, 0-9, '.', '_' and '-'. Leave it out for a random one."),
  ttl_seconds: z.number().nullish().describe("Makes the page expire sooner: 30 to 86400."),
});

export const VERIFY_ARGUMENTS = z.object({
  session_id: z.string().describe("The sessionId that canary_issue returned."),
  sentinel: z.string().describe("The sentinel, exactly as the fetched page shows it."),
});

/** Clients in many languages send null for what they leave out. */
export function issueRequestOf(given: z.infer<typeof ISSUE_ARGUMENTS>): {
  sessionId?: string;
  ttlSeconds?: number;
} {
  return { sessionId: given.session_id ?? undefined, ttlSeconds: given.ttl_seconds ?? undefined };
}
