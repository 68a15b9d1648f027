import { LockKeyError } from '../common/errors.js';
import { describeValue } from '../common/text.js';

const MAX_KEY_BYTES = 1024;
const MAX_KEYS = 1000;
const MAX_BYTES_PER_CODE_UNIT = 3;

export function keyError(detail: string, cause?: unknown): LockKeyError {
  return new LockKeyError({ keys: [], detail, cause });
}

/** Checks one key or a list of them. Returns them sorted, each once. */
export function toKeyList(keys: unknown): string[] {
  if (!Array.isArray(keys)) return [toKey(keys)];
  if (keys.length === 0) throw keyError('The list of keys is empty.');
  const distinct = new Set<string>();
  for (const key of keys) {
    if (distinct.add(toKey(key)).size > MAX_KEYS) {
      throw keyError(`The list has more than ${MAX_KEYS} keys.`);
    }
  }
  return [...distinct].sort();
}

export function toKey(key: unknown): string {
  if (typeof key !== 'string' || key === '') {
    throw keyError(`A key must be a non-empty string, but is ${describeValue(key)}.`);
  }
  if (isTooLong(key)) throw keyError(`A key is longer than ${MAX_KEY_BYTES} bytes.`);
  if (key.charCodeAt(0) === 0) {
    throw keyError("A key starts with a NUL character, which marks the library's own keys.");
  }
  // In the UTF-8 that Redis gets, every lone surrogate becomes U+FFFD. Keys that are one in Redis
  // must be one here too.
  return key.toWellFormed();
}

function isTooLong(key: string): boolean {
  if (key.length * MAX_BYTES_PER_CODE_UNIT <= MAX_KEY_BYTES) return false;
  return key.length > MAX_KEY_BYTES || Buffer.byteLength(key) > MAX_KEY_BYTES;
}
