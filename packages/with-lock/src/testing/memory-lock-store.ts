import { commonSpelling } from '../keys/spellings.js';
import type { LockStore } from '../lock/store/admin.js';
import type { StoreListener } from '../lock/store/store.js';
import { MemoryKeys } from './memory-keys.js';
import { MemorySession } from './memory-session.js';

/** A store for tests and development. It really excludes, also between apps that share it, but in one process only. */
export class MemoryLockStore implements LockStore {
  readonly #data = new MemoryKeys();

  /** For the library's own use. */
  open(listener: StoreListener): ReturnType<LockStore['open']> {
    return new MemorySession(this.#data, listener);
  }

  /** Takes the key from its holders, whose signals abort at once. Returns whether it was held. */
  lose(key: string): boolean {
    const spellings = this.#data
      .keys()
      .filter((one) => commonSpelling(one) === commonSpelling(key));
    return spellings.map((spelling) => this.#data.revoke(spelling)).includes(true);
  }

  /**
   * While it is unavailable, no lease is renewed or released, and a call that needs the store fails
   * with `LockUnavailableError`. It does so at once, where with Redis it would first use its `wait`.
   */
  setAvailable(available: boolean): void {
    this.#data.available = available;
    for (const session of this.#data.sessions) {
      if (available) session.renewAll();
      session.wakeAll();
    }
  }
}
