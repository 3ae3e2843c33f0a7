import { hash, hex, unhex } from "./cast.ts";
import { type Case, refused, type Suite } from "./suite.ts";

function json(name: string, text: string, canonical: string): Case {
  return { name, input: { json: text }, expected: { canonical, hash: hex(hash(canonical)) } };
}

function bytes(name: string, text: string): Case {
  return { name, input: { bytes: text }, expected: { hash: hex(hash(unhex(text))) } };
}

const nested = (depth: number): string => "[".repeat(depth) + "]".repeat(depth);

export const actionHashes: Suite = {
  name: "action-hashes",
  operation: "Hash `bytes` as they are, or parse `json` and hash its canonical form, which is given too.",
  cases: [
    bytes("no bytes", ""),
    bytes("bytes that look like JSON", hex('{ "a": 1 }')),
    json(
      "an MCP tool call",
      '{ "params": { "name": "refund", "arguments": { "order": 7 } }, "method": "tools/call" }',
      '{"method":"tools/call","params":{"arguments":{"order":7},"name":"refund"}}',
    ),
    json("a string", '"refund"', '"refund"'),
    json("null", "null", "null"),
    json("numbers", "[1.0, -0, 1e2, 1e21, 0.0000001, 0.10]", "[1,0,100,1e+21,1e-7,0.1]"),
    json("an integer past 2^53", "9007199254740993", "9007199254740992"),
    json("keys that look like numbers", '{"9":0,"10":0,"a":0,"B":0}', '{"10":0,"9":0,"B":0,"a":0}'),
    json("keys sort by UTF-16 unit", '{"\\uff21":0,"\\ud83d\\ude00":0}', '{"\u{1f600}":0,"\uff21":0}'),
    json("escapes", '"\\u00e9\\/\\u000A\\u001F\\""', '"\u00e9/\\n\\u001f\\""'),
    json("a lone surrogate, for which JCS has no form", '"\\uD800"', '"\\ud800"'),
    json("nested 512 deep", nested(512), nested(512)),
    refused("value-unhashable", "nested 513 deep", { json: nested(513) }),
  ],
};

const CANONICAL = [
  "https://log.example/",
  "https://log.example/api",
  "https://log.example:8443/API/v1",
  "https://log.example/a%2Fb",
  "https://xn--bcher-kva.example/api",
  "https://[2001:db8::1]/api",
];
const NOT_CANONICAL = [
  "https://log.example",
  "https://log.example/api/",
  "http://log.example/api",
  "HTTPS://log.example/api",
  "https://Log.example/api",
  "https://log.example:443/api",
  "https://log.example:08443/api",
  "https://user@log.example/api",
  "https://log.example/api?",
  "https://log.example/api#top",
  "https://log.example/a/../api",
  "https://log.example/./api",
  "https://log.example/a%2fb",
  "https://log.example/%61pi",
  "https://log.example/a%2",
  "https://log.example/a b",
  "https://bücher.example/api",
];

export const logUrls: Suite = {
  name: "log-urls",
  operation: "Say whether `url` is a canonical log URL.",
  cases: [...CANONICAL, ...NOT_CANONICAL].map((url) => ({
    name: url,
    input: { url },
    expected: { canonical: CANONICAL.includes(url) },
  })),
};
