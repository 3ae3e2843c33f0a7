import { SelloError } from "../error.ts";

/** Matches a URL's `hostname`. */
export const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Parses a URL that this package may contact: https, or plain http that stays on this machine. */
export function requireSafeEndpoint(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.username || url?.password)
    throw new SelloError("url-unsafe", `the URL of ${url.host} holds a user name or password`);
  if (url?.protocol === "https:" || (url?.protocol === "http:" && LOOPBACK.test(url.hostname))) return url;
  throw new SelloError("url-unsafe", `${text} is not an https URL; plain http is for loopback only`);
}
