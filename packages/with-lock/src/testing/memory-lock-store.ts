import type { LockStore, StoreListener, StoreSession } from '../lock/store.js';
import { MemoryKeys } from './memory-keys.js';
import { MemorySession } from './memory-session.js';

/** A store for tests. It really excludes, also between apps that share it, but in one process only. */
export class MemoryLockStore implements LockStore {
  readonly #data = new MemoryKeys();

  /** For the library's own use. */
  open(listener: StoreListener): StoreSession {
    return new MemorySession(this.#data, listener);
  }

  /** Takes the key from its holder, whose signal aborts at once. Returns whether it was held. */
  lose(key: string): boolean {
    return this.#data.revoke(key);
  }

  /** While it is unavailable, calls fail as they do without Redis, and no lease is renewed. */
  setAvailable(available: boolean): void {
    this.#data.available = available;
    if (!available) return;
    for (const session of this.#data.sessions) {
      session.renewAll();
      session.wakeAll();
    }
  }
}
