export interface Random {
  /** A whole number from 0 up to, but not including, `bound`. */
  below(bound: number): number;
  oneIn(times: number): boolean;
  pick<T>(items: readonly T[]): T;
}

/** An input depends on the seed and its own number alone, so that any one can be made again by itself. */
export function randomFor(seed: number, index: number): Random {
  let state = mix(mix(seed) ^ index);
  const below = (bound: number) => {
    state = (state + 0x9e3779b9) | 0;
    return Math.floor((mix(state) / 2 ** 32) * bound);
  };
  return { below, oneIn: (times) => below(times) === 0, pick: (items) => items[below(items.length)] };
}

function mix(value: number) {
  const once = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  const twice = Math.imul(once ^ (once >>> 15), 0x735a2d97);
  return (twice ^ (twice >>> 15)) >>> 0;
}
