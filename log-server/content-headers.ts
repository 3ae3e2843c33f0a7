// How the log's files are labelled, by its own server and in an export.

export const TEXT = { "content-type": "text/plain; charset=utf-8" };
export const JSON_TYPE = { "content-type": "application/json" };
export const BINARY = { "content-type": "application/octet-stream" };
export const FRESH = { "cache-control": "no-store" };
export const IMMUTABLE = { "cache-control": "public, max-age=604800, immutable" };
