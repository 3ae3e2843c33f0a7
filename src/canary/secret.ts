import { join } from "node:path";
import type { Database } from "lmdb";
import { fromText, toHex } from "../crypto/bytes.ts";
import { randomBytes } from "../crypto/primitives.ts";
import { expected, SelloError } from "../error.ts";
import { createFile, readText } from "../io/files.ts";
import { durable } from "../io/lmdb.ts";
import { keyedHash } from "./sentinel.ts";
import type { Settings } from "./settings.ts";

/** Under other values, an honest read would match nothing, or would have lost its record. */
const FIXED = ["bucketSeconds", "sentinelBytes", "staleHorizon"] as const;
const TERMS = "terms";

/** What a store's sentinels were made under. */
export type Terms = Pick<Settings, (typeof FIXED)[number]> & { fingerprint: string };

/** Makes the store's secret, or reads it. It refuses any start that would misjudge earlier reads. */
export async function claimSecret(
  folder: string,
  table: Database<Terms, string>,
  settings: Settings,
): Promise<Uint8Array> {
  const path = join(folder, "secret");
  const advice = "restore it, or remove the folder and give up its sessions";
  if (!table.doesExist(TERMS)) {
    // Another process may be making the same store; whichever wins, its file is whole.
    await createFile(path, `${toHex(randomBytes(32))}\n`, 0o600).catch(expected);
  }
  const secret = fromText((await readText(path, { what: "canary's secret", advice })).trim(), "hex");
  const foreign = new SelloError("store-damaged", `${path} is not this store's secret; ${advice}`);
  if (secret?.length !== 32) throw foreign;

  const fingerprint = keyedHash(secret, "sello-canary-v1/fingerprint")("").toString("hex");
  const ours = { ...Object.fromEntries(FIXED.map((name) => [name, settings[name]])), fingerprint } as Terms;
  const terms = await durable(
    table.childTransaction(() => {
      if (!table.doesExist(TERMS)) table.putSync(TERMS, ours);
      return table.get(TERMS) as Terms;
    }),
  );
  if (terms.fingerprint !== fingerprint) throw foreign;
  const changed = FIXED.find((name) => terms[name] !== settings[name]);
  if (!changed) return secret;
  throw new SelloError(
    "store-settings",
    `${folder} was made with ${changed} ${terms[changed]}, and ${settings[changed]} would misjudge its reads; keep that value, or name another folder`,
  );
}
