import fc from "fast-check";
import { expect, test } from "vitest";
import { isCanonicalLogUrl, logUrlOf, originOf, requireCanonicalLogUrl } from "../../src/receipt/log-url.ts";
import { codeOf } from "./fixtures.ts";

test.for([
  ["https://LOG.example:443/api/", "https://log.example/api"],
  ["https://log.example", "https://log.example/"],
  ["https://log.example/%7euser/a%2fb", "https://log.example/~user/a%2Fb"],
  ["https://log.example/a/../b?x#y", "https://log.example/b"],
  ["https://bücher.example/é", "https://xn--bcher-kva.example/%C3%A9"],
])("%s is refused with its right spelling", ([typed, canonical]) => {
  expect(() => requireCanonicalLogUrl(typed)).toThrow(`write ${canonical}`);
  expect(requireCanonicalLogUrl(canonical)).toBe(canonical);
  expect(logUrlOf(originOf(canonical))).toBe(canonical);
});

test("a bare origin is the log at the host's root", () => {
  expect(logUrlOf("log.example")).toBe("https://log.example/");
});

test("what is accepted follows each of the protocol's rules, and anything else is refused with a code", () => {
  const pieces = fc.constantFrom(
    "/",
    "/",
    "a",
    "a",
    "A",
    ".",
    "..",
    "%2F",
    "%2f",
    "%2E",
    "%41",
    "%",
    ":443",
    ":8",
    "?",
    "#",
    "@",
    "\\",
    " ",
  );
  let accepted = 0;
  fc.assert(
    fc.property(fc.string({ unit: pieces, maxLength: 5 }), (rest) => {
      const url = `https://h${rest}`;
      if (!isCanonicalLogUrl(url))
        return void expect(codeOf(() => requireCanonicalLogUrl(url))).toBe("log-url-invalid");
      accepted++;
      const [, host, path] = /^https:\/\/([^/]+)(\/.*)$/.exec(url) as string[];
      expect(host).not.toMatch(/[A-Z@%]|:443$/);
      expect(path).not.toMatch(/[?#\\ ]|.\/$|\/\.\.?(\/|$)|%(?!2F)/);
    }),
    { numRuns: 3000 },
  );
  expect(accepted).toBeGreaterThan(30);
});
