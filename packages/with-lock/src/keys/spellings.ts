const HEX = '[0-9a-f]';
const UUID = `${HEX}{8}(?:-${HEX}{4}){3}-${HEX}{12}`;
/** A UUID, with dashes or without, or an id of 24 hex digits such as MongoDB's. */
const HEX_ID = new RegExp(`${UUID}|(?<!${HEX})(?:${HEX}{32}|${HEX}{24})(?!${HEX})`, 'gi');
const SHORTEST_ID = 24;

/** Databases read these ids in any letter case, so all spellings must meet at one key. */
export function commonSpelling(key: string): string {
  if (key.length < SHORTEST_ID || !/[A-F]/.test(key)) return key;
  return key.replace(HEX_ID, (id) => id.toLowerCase());
}

/** The same list for all spellings of the same keys. */
export function commonKeys(keys: readonly string[]): string[] {
  return [...new Set(keys.map(commonSpelling))].sort();
}

/** The spellings that can be named without a search: the common one, the given one, and upper case. */
export function usualSpellings(key: string): string[] {
  return [...new Set([key, commonSpelling(key), key.replace(HEX_ID, (id) => id.toUpperCase())])];
}

/** Has a glob match the ids that it spells out in any letter case. */
export function inAnySpelling(glob: string): string {
  const eitherCase = (letter: string): string => `[${letter.toLowerCase()}${letter.toUpperCase()}]`;
  return glob.replace(HEX_ID, (id) => id.replace(/[a-f]/gi, eitherCase));
}

/**
 * The keys to take, in order: each common spelling, and after it the key as written, which is what
 * other programs take. Nobody then holds a spelling while waiting for the common one.
 */
export function keysToTake(keys: readonly string[]): readonly string[] {
  if (keys.every(isCommon)) return keys;
  const spellings = new Map<string, Set<string>>();
  for (const key of keys) {
    const common = commonSpelling(key);
    spellings.set(common, (spellings.get(common) ?? new Set([common])).add(key));
  }
  return [...spellings.keys()].sort().flatMap((common) => [...(spellings.get(common) ?? [])]);
}

function isCommon(key: string): boolean {
  return commonSpelling(key) === key;
}
