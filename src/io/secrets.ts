const JWT = /\beyJ[\w-]{8,}\.[\w.-]*/g;
/**
 * To the last `@`, since people leave one unescaped in a password. `path.join` may have halved
 * the slashes. The example in our own advice is spared.
 */
const URL_PASSWORD = /(:\/\/?[^\s:/]*:)(?!password@host)\S*@/g;
const NAMED_PASSWORD = /(password\s*=\s*)('[^']*'|[^\s&]+)/gi;

/** A message that may quote what was typed in the wrong place, less any token or password. */
export function withoutSecrets(message: string): string {
  return message.replace(JWT, "(a token)").replace(URL_PASSWORD, "$1…@").replace(NAMED_PASSWORD, "$1…");
}
