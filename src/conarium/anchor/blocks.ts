import { z } from "zod";
import { expected, SelloError } from "../../error.ts";
import { request } from "../../io/request.ts";
import { requireSafeEndpoint } from "../../tlog/endpoint.ts";
import { PUBLIC_BLOCK_SOURCE, TIMEOUT_MS } from "./defaults.ts";

const MAX_REPLY_BYTES = 16 * 1024;

export interface BlockHeader {
  /** In hex, as explorers display it. */
  merkleRoot: string;
  /** By the miner's clock, in Unix seconds. */
  time: number;
}

/** The header of the Bitcoin block at a height. Throws a `SelloError` if it cannot tell. */
export type BlockSource = (height: number) => Promise<BlockHeader>;

const hash = z.string().regex(/^[0-9a-f]{64}$/);
const block = z.object({
  id: hash.optional(),
  height: z.int().optional(),
  merkle_root: hash,
  timestamp: z.int().min(0).max(0xffff_ffff),
});

/**
 * Headers from servers with Esplora's API. Whoever runs one is trusted to know the chain, so
 * with several, all must answer and agree. Each height is asked for once.
 */
export function esploraBlocks(
  urls: readonly string[] = [PUBLIC_BLOCK_SOURCE],
  timeoutMs = TIMEOUT_MS,
): BlockSource {
  const bases = [...new Set(urls.map(baseUrl))];
  if (bases.length === 0) throw new SelloError("usage", "name at least one source of block headers");
  const asked = new Map<number, Promise<BlockHeader>>();

  async function get(base: string, path: string): Promise<string> {
    const { status, body } = await request(`${base}/${path}`, { maxBytes: MAX_REPLY_BYTES, timeoutMs });
    if (status !== 200) throw new SelloError("block-unknown", `${base}/${path} answered HTTP ${status}`);
    return new TextDecoder().decode(body).trim();
  }

  async function headerFrom(base: string, height: number): Promise<BlockHeader> {
    const id = await get(base, `block-height/${height}`);
    const found = hash.safeParse(id).success ? parseBlock(await get(base, `block/${id}`)) : undefined;
    if (!found || (found.id ?? id) !== id || (found.height ?? height) !== height)
      throw new SelloError("block-unknown", `${base} answered with something other than that block`);
    return { merkleRoot: found.merkle_root, time: found.timestamp };
  }

  async function agreedHeader(height: number): Promise<BlockHeader> {
    const headers = await Promise.all(bases.map((base) => headerFrom(base, height)));
    const first = headers[0] as BlockHeader;
    const other = headers.findIndex(
      ({ merkleRoot, time }) => merkleRoot !== first.merkleRoot || time !== first.time,
    );
    if (other >= 0) throw new SelloError("block-unknown", `${bases[0]} and ${bases[other]} disagree`);
    return first;
  }

  return (height) => {
    const header =
      asked.get(height) ??
      agreedHeader(height).catch((thrown) => {
        throw new SelloError("block-unknown", `no header for block ${height}: ${expected(thrown).message}`);
      });
    asked.set(height, header);
    return header;
  };
}

/** A server's URL in one spelling, to which a path can be added. */
export function baseUrl(url: string): string {
  const { origin, pathname } = requireSafeEndpoint(url.trim());
  return origin + pathname.replace(/\/$/, "");
}

function parseBlock(text: string): z.infer<typeof block> | undefined {
  try {
    return block.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
