import { ignore } from '../common/ignore.js';
import { commonSpelling, inAnySpelling, usualSpellings } from '../keys/spellings.js';
import type { LockInfo, StoreAdmin } from './store/admin.js';

// What a person does with locks, through the service or the command line. A store knows each
// spelling of a key as a key of its own, and these functions make one lock of them.

export async function inspectLock(store: StoreAdmin, key: string): Promise<LockInfo | null> {
  const found = await Promise.all(usualSpellings(key).map((spelling) => store.inspect(spelling)));
  return found.find(Boolean) ?? null;
}

export function listLocks(store: StoreAdmin, pattern: string): AsyncIterable<LockInfo> {
  return store.list(inAnySpelling(pattern));
}

/** All spellings are freed together. Were one freed first, its next holder could lose another. */
export async function forceReleaseLock(store: StoreAdmin, key: string): Promise<boolean> {
  const spellings = new Set(usualSpellings(key));
  // A holder of ours has the common spelling, and only a scan finds the mix of cases that it wrote.
  if (spellings.size > 1 && (await store.inspect(commonSpelling(key)))) {
    await addHeldSpellings(store, key, spellings).catch(ignore);
  }
  const freed = await Promise.all([...spellings].map((spelling) => store.forceRelease(spelling)));
  return freed.includes(true);
}

/** It fails where the store may not be scanned in whole. The usual spellings must be freed even so. */
async function addHeldSpellings(store: StoreAdmin, key: string, to: Set<string>): Promise<void> {
  for await (const held of listLocks(store, key.replace(/[\\*?[\]]/g, '\\$&'))) to.add(held.key);
}
