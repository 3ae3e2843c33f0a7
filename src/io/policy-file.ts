import { type Policy, parsePolicy } from "../tlog/policy.ts";
import { readText } from "./files.ts";

export async function readPolicy(path: string): Promise<Policy> {
  const advice = `ask the log's operator for one, or run "sello dev" to make a local log`;
  return parsePolicy(await readText(path, { what: "log policy", advice }), path);
}
