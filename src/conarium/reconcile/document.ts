import type { z } from "zod";
import { readBytes } from "../../io/files.ts";
import { ConariumError } from "../failure.ts";
import { parseJson } from "../json.ts";
import { hashText } from "../receipt.ts";

export interface Document<Value> {
  path: string;
  value: Value;
  /** Of the file's bytes, which is how a /2 result binds its inputs. */
  digest: string;
}

/** A snapshot or a profile. One that cannot be read is exit 2; one that was read and is wrong, exit 20. */
export async function readDocument<Value>(
  path: string,
  schema: z.ZodType<Value>,
  read: { what: string; maxBytes?: number },
): Promise<Document<Value>> {
  const bytes = await readBytes(path, read);
  const where = `the ${read.what} at ${path}`;
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new ConariumError("input-invalid", `${where} is not UTF-8 text; save it as UTF-8`);
  }
  const { data, error } = schema.safeParse(parseJson(text, where));
  if (!error) return { path, value: data, digest: hashText(bytes) };
  const [issue] = error.issues;
  const member = issue?.path.length ? ` at ${issue.path.join(".")}` : "";
  throw new ConariumError("input-invalid", `${where} is wrong${member}: ${issue?.message}`);
}
