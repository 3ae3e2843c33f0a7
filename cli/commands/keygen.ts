import { Argument, type Command } from "commander";
import { fromText } from "../../src/crypto/bytes.ts";
import { SelloError } from "../../src/error.ts";
import { generateKey, type KeyFile, ROLES, type Role, writeKeyFiles } from "../../src/identity/key-file.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { originOf, requireCanonicalLogUrl } from "../../src/receipt/log-url.ts";
import { formatVkey, type NoteRole, noteKey } from "../../src/tlog/note-key.ts";
import { dirOption, examples } from "../options.ts";

interface Options {
  dir?: string;
  out?: string;
  kid?: string;
  service?: string;
  url?: string;
}

export function define(command: Command): void {
  command
    .addArgument(new Argument("<role>", "whose key it is").choices(ROLES))
    .option(
      "--out <path>",
      "the private key's file; its .pub.json goes beside it (default: ROLE.key.json in --dir)",
    )
    .option("--kid <name>", "the key's name, which a witness needs (default: its thumbprint)")
    .option("--service <identifier>", "for a service: the identifier under which it signs")
    .option("--url <url>", "for a log: its canonical URL")
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello keygen owner",
        "sello keygen service --service payments.example/mcp --kid payments-2027",
        "sello keygen log --url https://log.example/api",
        "sello keygen witness --kid witness.example/w1",
      ),
    )
    .action(async (role: Role, options: Options) => {
      const key = generateKey(role, namesFor(role, options));
      const vkey = role === "log" || role === "witness" ? vkeyOf(key, role) : undefined;
      const path = options.out ?? defaultPath(`${role}Key`, options.dir);
      const publicPath = await writeKeyFiles(path, key);
      console.log(`private key  ${path}\npublic key   ${publicPath}`);
      console.log(vkey ? `vkey         ${vkey}` : `kid          ${key.kid}`);
    });
}

function namesFor(role: Role, { kid, service, url }: Options): { kid?: string; service?: string } {
  const usage = (problem: string): SelloError => new SelloError("usage", problem);
  if ([kid, service].some((name) => name === "" || name !== name?.trim()))
    throw usage("--kid and --service cannot be empty, or begin or end with a space");
  if (service && role !== "service") throw usage("--service is for a service's key");
  if (url && role !== "log") throw usage("--url is for a log's key");
  if (role === "witness" && !kid) throw usage("a witness's key needs --kid, such as witness.example/w1");
  if (role !== "log") return { kid, service };
  if (!url || kid)
    throw usage("a log's key is named by --url, such as https://log.example/api, and not by --kid");
  if (/^http:/i.test(url)) {
    const message = `${url} cannot name a log; choose an https name, such as https://log.example/api, and give its address in the policy: "log VKEY http://127.0.0.1:7300/api"`;
    throw new SelloError("log-url-invalid", message);
  }
  return { kid: originOf(requireCanonicalLogUrl(url)) };
}

function vkeyOf({ kid = "", x = "" }: KeyFile, role: NoteRole): string {
  return formatVkey(noteKey(kid, role, fromText(x, "base64url") as Uint8Array));
}
