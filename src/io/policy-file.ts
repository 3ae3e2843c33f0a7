import { type Policy, parsePolicy } from "../tlog/policy.ts";
import { readText } from "./files.ts";

export async function readPolicy(path: string): Promise<Policy> {
  const advice = `ask the log's operator for one and name it with --policy or SELLO_POLICY, or run "sello dev" for a local trial`;
  return parsePolicy(await readText(path, { what: "log policy", advice }), path);
}
