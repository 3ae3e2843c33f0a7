import { expected, SelloError } from "../error.ts";
import { bareToken, parseToken } from "../identity/token.ts";
import { readText } from "../io/files.ts";

const MAX_FILE_BYTES = 256 * 1024 * 1024;

/** The tokens in a file, one a line. Blank lines and `#` comments are skipped. */
export async function readTokenFile(path: string): Promise<string[]> {
  const advice = "name the agent's token with --token-file";
  const lines = (await readText(path, { what: "token file", advice, maxBytes: MAX_FILE_BYTES })).split(
    /\r\n?|\n/,
  );
  const tokens = lines.map(bareToken).filter((token, i) => {
    if (token === "" || token.startsWith("#")) return false;
    try {
      return parseToken(token);
    } catch (thrown) {
      const { code, message } = expected(thrown);
      throw new SelloError(code, `${path}, line ${i + 1}: ${message}`);
    }
  });
  if (tokens.length === 0) throw new SelloError("token-missing", `${path} holds no token`);
  return tokens;
}
