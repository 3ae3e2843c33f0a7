import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { type Command, Option } from "commander";
import { SelloError } from "../../src/error.ts";
import { readPublicKey, readSigningKey } from "../../src/identity/key-file.ts";
import { recordToken } from "../../src/identity/record-token.ts";
import { issueToken } from "../../src/identity/token.ts";
import { defaultPath, makePrivateFolder, PATHS } from "../../src/io/directory.ts";
import { createFile } from "../../src/io/files.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { dirOption, examples, pathOption, policyOption, repeatable } from "../options.ts";
import { tellAnchors } from "../telling.ts";
import { parseDuration } from "../time.ts";

interface Options {
  dir?: string;
  issuerKey?: string;
  ownerPub?: string;
  recipient?: string[];
  policy?: string;
  log?: string[];
  iss?: string;
  sub?: string;
  aud?: string[];
  expiresIn?: number;
  anchor?: string[];
  heartbeat?: number;
  tell?: string[];
  out?: string;
  record?: string;
}

export function define(command: Command): void {
  command
    .addOption(pathOption("issuerKey", "the issuer's private key"))
    .addOption(pathOption("ownerPub", "the key to which receipts are sealed"))
    .addOption(
      repeatable(new Option("--recipient <path>", "a further public key that can read the receipts")),
    )
    .addOption(repeatable(new Option("--log <url>", "a log that the owner trusts (default: the policy's)")))
    .addOption(policyOption().conflicts("log"))
    .option("--iss <name>", "who issues it")
    .option("--sub <name>", "the agent that will use it")
    .addOption(repeatable(new Option("--aud <identifier>", "a service that may accept it (default: any)")))
    .option("--expires-in <duration>", "its lifetime, such as 15m or 7d (default: 1h)", parseDuration)
    .addOption(repeatable(new Option("--anchor <identifier>", "a service that must make heartbeats for it")))
    .option("--heartbeat <duration>", "how often each anchor makes one (default: 1m)", parseDuration)
    .addOption(repeatable(new Option("--tell <url>", "an anchor to tell of it, before it is handed out")))
    .option("--out <path>", "save it in a new private file, and do not print it")
    .option("--record <path>", 'append its reference to this file, for "sello reconstruct --token-file"')
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        "sello token issue --sub agent-7 --expires-in 8h --out agent-7.jwt",
        "sello token issue --owner-pub alice.pub.json --log https://log.example/api",
        "sello token issue --anchor payments.example/mcp --heartbeat 30s --tell https://payments.example",
      ),
    )
    .action(async (options: Options) => {
      const { dir, iss, sub, aud, expiresIn, out, record, anchor, heartbeat, tell = [] } = options;
      if (!anchor && (heartbeat || tell.length > 0))
        throw new SelloError(
          "usage",
          "--heartbeat and --tell need an --anchor, which is a service's identifier",
        );
      // Now, or the owner and the anchors would hear of a token that nobody gets.
      if (out !== undefined && existsSync(out))
        throw new SelloError("file-exists", `${out} already exists, and is never overwritten`);
      const token = issueToken({
        issuerKey: await readSigningKey(options.issuerKey ?? defaultPath("issuerKey", dir), "issuer"),
        ownerKey: await readersKey(options.ownerPub ?? defaultPath("ownerPub", dir)),
        recipients: await Promise.all((options.recipient ?? []).map(readersKey)),
        logs: options.log ?? (await policyLogs(options)),
        heartbeats: anchor && {
          anchors: anchor.map((name) => name.trim()),
          interval: (heartbeat ?? 60_000) / 1000,
        },
        lifetimeSeconds: expiresIn && Math.floor(expiresIn / 1000),
        claims: { iss, sub, aud: aud?.length === 1 ? aud[0] : aud },
      });
      // If an anchor cannot be told, nobody gets the token. Standard output may be the token's alone.
      await tellAnchors(tell, token, console.error);
      if (record !== undefined) await recordToken(record, token);
      if (out === undefined) return console.log(token);
      await makePrivateFolder(dirname(out));
      // Never over an older token, which is the owner's only way to its receipts.
      await createFile(out, `${token}\n`, 0o600);
      console.log(`token  ${out}`);
    });
}

async function readersKey(path: string): Promise<Uint8Array> {
  return (await readPublicKey(path, "owner")).publicKey;
}

async function policyLogs({ policy, dir }: Options): Promise<string[]> {
  const path = policy ?? defaultPath("policy", dir);
  if (policy !== undefined || process.env[PATHS.policy.variable] || existsSync(path)) {
    return (await readPolicy(path)).logs.map((log) => log.url);
  }
  console.error(`sello: with no --log and no ${path}, the token leaves the choice of log to each service`);
  return [];
}
