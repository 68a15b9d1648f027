export type KeyPattern = 'distinct' | 'one' | 'zipf';

/** Gives the key of a caller's next lock. */
type KeyPicker = () => number;

const KEYS_PER_CALLER = 64;
const ZIPF_KEYS = 1000;

/** `caller` numbers the callers of all processes from 0. It is also the seed of their draws. */
export function keyPicker(pattern: KeyPattern, caller: number): KeyPicker {
  switch (pattern) {
    case 'one':
      return () => 0;
    case 'distinct': {
      // A new key for each call, so that no contender gains from keeping the last one.
      let calls = 0;
      return () => caller * KEYS_PER_CALLER + (calls++ % KEYS_PER_CALLER);
    }
    case 'zipf':
      return zipfPicker(seededRandom(caller));
  }
}

/** Draws in [0, 1), by a 32-bit linear congruential generator. */
export function seededRandom(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** The nth key is drawn in proportion to 1 / n. */
function zipfPicker(random: () => number): KeyPicker {
  let total = 0;
  const bounds = Float64Array.from({ length: ZIPF_KEYS }, (_, key) => (total += 1 / (key + 1)));
  return () => {
    const draw = random() * total;
    let key = 0;
    while (bounds[key]! < draw) key += 1;
    return key;
  };
}
