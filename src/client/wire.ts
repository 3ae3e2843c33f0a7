import { z } from "zod";
import { concat, fromText, joinBytes, readU64, splitBytes, toText, u64 } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { HASH_BYTES } from "../tlog/merkle.ts";
import type { AppendReply, CrowdReply, LookupPage, PrefixHead } from "./log-api.ts";

// The JSON of the log's replies. Each schema is written once, for the log to encode and the client to decode.

/** Base64 of items of one length, joined. */
function packed<T>(
  length: number,
  read: (bytes: Uint8Array) => T,
  write: (item: T) => Uint8Array,
): z.ZodType<T[], string> {
  return z.codec(z.string(), z.custom<T[]>(), {
    decode(text, context) {
      const joined = fromText(text, "base64");
      const items = joined && splitBytes(joined, length);
      return items?.map(read) ?? refuse(context, `expected base64 of items of ${length} bytes`);
    },
    encode: (items) => toText(joinBytes(items.map(write)), "base64"),
  });
}

function refuse(context: z.core.ParsePayload, message: string): never {
  context.issues.push({ code: "custom", message, input: undefined });
  return z.NEVER;
}

export const count = z.int().nonnegative();
export const bytes = z.codec(z.string(), z.custom<Uint8Array>(), {
  decode: (text, context) => fromText(text, "base64") ?? refuse(context, "expected base64"),
  encode: (value) => toText(value, "base64"),
});
export const hashes = packed(
  HASH_BYTES,
  (hash) => hash,
  (hash) => hash,
);
const records = packed(
  HASH_BYTES + 8,
  (item) => ({ reference: item.subarray(0, HASH_BYTES), index: readU64(item, HASH_BYTES) }),
  ({ reference, index }) => concat(reference, u64(index)),
);
const indexedHashes = packed(
  HASH_BYTES + 8,
  (item) => ({ hash: item.subarray(0, HASH_BYTES), index: readU64(item, HASH_BYTES) }),
  ({ hash, index }) => concat(hash, u64(index)),
);

export const appendReplyJson: z.ZodType<AppendReply> = z.object({
  results: z.array(
    z.union([
      z.object({ index: count, time: count }),
      z.object({ status: count, code: z.string(), message: z.string(), retryAfterMs: count.optional() }),
    ]),
  ),
  proof: z.object({ checkpoint: z.string(), hashes }).nullable(),
});

const indexHead = { checkpoint: z.string(), indexLeaf: bytes };
const page = {
  records,
  entries: z.array(z.object({ index: count, leaf: bytes })),
  proof: z.object({ leaves: indexedHashes, hashes }),
  next: count.optional(),
};

export const lookupPageJson: z.ZodType<LookupPage> = z.object({
  head: z.object({ ...indexHead, bucket: z.object({ chain: bytes, path: hashes }) }).optional(),
  ...page,
});

export const prefixPageJson: z.ZodType<LookupPage<PrefixHead>> = z.object({
  head: z.object({ ...indexHead, node: z.object({ hash: bytes, path: hashes }) }).optional(),
  ...page,
});

export const crowdReplyJson: z.ZodType<CrowdReply> = z.object({
  ...indexHead,
  path: hashes,
  buckets: z.array(z.object({ bucket: count, chain: bytes, records })),
  hashes,
});

/** RFC 9457, with a stable code. */
export const problemJson = z.object({ code: z.string().max(100), detail: z.string() });

export function decodeReply<T>(schema: z.ZodType<T>, body: Uint8Array, from: string): T {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw new SelloError("reply-malformed", `${from} did not answer in JSON`);
  }
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const [issue] = error.issues;
  throw new SelloError(
    "reply-malformed",
    `the answer of ${from} is wrong at "${issue?.path.join(".")}": ${issue?.message}`,
  );
}
