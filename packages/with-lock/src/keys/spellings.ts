const HEX = '[0-9a-f]';
const UUID = `${HEX}{8}(?:-${HEX}{4}){3}-${HEX}{12}`;
/** A UUID, with dashes or without, or an id of 24 hex digits such as MongoDB's. */
const HEX_ID = new RegExp(`${UUID}|(?<!${HEX})(?:${HEX}{32}|${HEX}{24})(?!${HEX})`, 'gi');
const SHORTEST_ID = 24;

/**
 * The key with its hex ids in lower case. Databases ignore their case, so all spellings must share
 * a lock.
 */
export function commonSpelling(key: string): string {
  if (key.length < SHORTEST_ID || !/[A-F]/.test(key)) return key;
  return key.replace(HEX_ID, (id) => id.toLowerCase());
}

/** The same list for all spellings of the same keys. */
export function commonKeys(keys: readonly string[]): string[] {
  return [...new Set(keys.map(commonSpelling))].sort();
}

/** The spellings that an operator's command tries: the given one, the common one, and upper case. */
export function usualSpellings(key: string): string[] {
  return [...new Set([key, commonSpelling(key), key.replace(HEX_ID, (id) => id.toUpperCase())])];
}

/** Makes a glob match the ids in it in any letter case. */
export function inAnySpelling(glob: string): string {
  const eitherCase = (letter: string): string => `[${letter.toLowerCase()}${letter.toUpperCase()}]`;
  return glob.replace(HEX_ID, (id) => id.replace(/[a-f]/gi, eitherCase));
}

/**
 * The keys to take, in order. A key with an upper-case id is taken twice: in its common spelling,
 * and then as written, since other programs take it as written. With that order, two spellings of
 * one key can't deadlock.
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
