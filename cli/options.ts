import { InvalidArgumentError, Option } from "commander";
import { PATHS, type PathSetting } from "../src/io/directory.ts";

export function dirOption(): Option {
  return new Option(
    "--dir <folder>",
    "where keys, policy and stores are kept (default: $SELLO_DIR, or .sello)",
  );
}

/** `--owner-key` for `ownerKey`. */
export function flagOf(setting: string): string {
  return `--${setting.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** The flag for a path setting. Left out, it is undefined, and `defaultPath` has the answer. */
export function pathOption(setting: PathSetting, description: string): Option {
  const { variable, name } = PATHS[setting];
  return new Option(
    `${flagOf(setting)} <path>`,
    `${description} (default: $${variable}, or ${name} in --dir)`,
  );
}

/** `--store`, for a server. A password is better kept in the variable, since other users can read a command line. */
export function storeOption(setting: "logStore" | "witnessStore", description: string): Option {
  return new Option(
    "--store <location>",
    pathOption(setting, `${description}: a folder or a postgres:// URL`).description,
  );
}

/** Makes an option's value the list of all its uses. */
export function repeatable(option: Option): Option {
  option.description = option.description.replace(/( \(default: .*)?$/, "; repeatable$1");
  return option.argParser((value, earlier: string[] = []) => [...earlier, value]);
}

export function registryOptions(): [Option, Option] {
  return [
    repeatable(pathOption("registry", "a signed registry, as a file or a URL")),
    repeatable(pathOption("rootPub", "the public key of a trust root")),
  ];
}

export function policyOption(): Option {
  return pathOption("policy", "the trusted logs and witnesses");
}

export function ownerKeyOption(): Option {
  return repeatable(pathOption("ownerKey", "the owner's private key"));
}

/** What a command needs to open a notary, but for its policy and `--dir`. */
export function serviceOptions(): Option[] {
  return [
    pathOption("serviceKey", "the service's private key"),
    repeatable(pathOption("issuerPub", "an issuer's public key or JWKS, as a file or a URL")),
    pathOption("outbox", "the folder in which receipts wait"),
  ];
}

export function integerFrom(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function portOption(fallback: number): Option {
  return new Option("--port <port>", "the port to listen on; 0 picks a free one")
    .argParser(integerFrom(0, 65_535))
    .default(fallback);
}

export function hostOption(): Option {
  return new Option("--host <address>", "the address to listen on").default("127.0.0.1");
}

export function outputOption(): Option {
  return new Option("--output <format>", "how events are printed").choices(["text", "json"]).default("text");
}

/** The closing section of a command's help. */
export function examples(...lines: string[]): string {
  return `\n${lines.length > 1 ? "Examples" : "Example"}:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}
