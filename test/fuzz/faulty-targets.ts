import { SelloError } from "../../src/error.ts";
import { must, type Target } from "./target.ts";

/** A parser that refuses every input but those of one kind in ten, which it treats as `fault` does. */
function faulty(fault: () => unknown): Target {
  return {
    share: 1,
    make: (random) => random.below(10),
    read(digit) {
      if (digit === 0) return fault();
      throw new SelloError("input-malformed", "it is not zero");
    },
    accepted: () => must(false, "it is valid"),
  };
}

export const TARGETS = {
  throws: faulty(() => JSON.parse("{")),
  accepts: faulty(() => true),
  loops: faulty(() => {
    for (;;);
  }),
  waits: faulty(() => new Promise(() => {})),
  grows: faulty(() => {
    const kept = [];
    while (kept.length < 1000) kept.push(Buffer.alloc(2 ** 20, 1));
    return new Promise((resolve) => setTimeout(resolve, 50_000, kept));
  }),
};
