import { SelloError } from "../error.ts";

const SHAPE =
  /^https:\/\/(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d+)?\/(?:[\w\-.~!$&'()*+,;=:@/]|%[0-9A-F]{2})*$/;
const UNRESERVED = /[\w\-.~]/;

// A process meets the same few logs again and again.
let lastCanonical = "https://localhost/";

/** Whether the text is a log's identity: the one spelling of its URL that receipts and tokens use. */
export function isCanonicalLogUrl(text: string): boolean {
  if (text === lastCanonical) return true;
  if (!SHAPE.test(text) || canonicalForm(text) !== text) return false;
  lastCanonical = text;
  return true;
}

/** Returns the text if it is canonical. Otherwise throws, with the right spelling if there is one. */
export function requireCanonicalLogUrl(text: string): string {
  if (isCanonicalLogUrl(text)) return text;
  const mended = canonicalForm(text);
  const advice =
    mended && isCanonicalLogUrl(mended)
      ? `write ${mended}`
      : "it needs https, a host and a path, with no user, query or fragment";
  throw new SelloError("log-url-invalid", `${JSON.stringify(text)} is not a canonical log URL; ${advice}`);
}

function canonicalForm(text: string): string | undefined {
  if (!URL.canParse(text)) return undefined;
  const url = new URL(text);
  const path = url.pathname.replace(/%[0-9a-f]{2}/gi, (escaped) => {
    const character = String.fromCharCode(Number.parseInt(escaped.slice(1), 16));
    return UNRESERVED.test(character) ? character : escaped.toUpperCase();
  });
  let end = path.length;
  while (end > 1 && path[end - 1] === "/") end--;
  return `${url.protocol}//${url.host}${path.slice(0, end)}`;
}

/** A log's origin, which is also its key's name. */
export function originOf(logUrl: string): string {
  return logUrl.slice("https://".length);
}

/** The inverse of `originOf`. A bare host is the log at its root. */
export function logUrlOf(origin: string): string {
  return `https://${origin}${origin.includes("/") ? "" : "/"}`;
}
