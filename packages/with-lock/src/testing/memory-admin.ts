import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { lockInfo, type LockInfo, type StoreAdmin } from '../lock/store/admin.js';
import { globMatcher } from './glob.js';
import type { MemoryKeys } from './memory-keys.js';

export class MemoryAdmin implements StoreAdmin {
  constructor(private readonly data: MemoryKeys) {}

  async inspect(key: string): Promise<LockInfo | null> {
    this.assertAvailable();
    const leases = this.data.leases(key);
    const holders = leases.map(({ secret, expiresAt, share }) => ({
      holder: secret ? 'detached' : `${hostname()}:${process.pid}`,
      expiresIn: Math.ceil(expiresAt - performance.now()),
      weight: share?.weight ?? 1,
    }));
    const limit = Math.min(...leases.map(({ share }) => share?.limit ?? 1));
    return lockInfo(key, limit, holders, this.data.waiting(key));
  }

  async *list(glob: string): AsyncIterable<LockInfo> {
    this.assertAvailable();
    const matches = globMatcher(glob);
    for (const key of this.data.keys()) {
      const info = matches(key) && (await this.inspect(key));
      if (info) yield info;
    }
  }

  async forceRelease(key: string): Promise<boolean> {
    this.assertAvailable();
    return this.data.revoke(key);
  }

  healthKeys(): string[] {
    return [`health:${randomUUID()}`];
  }

  limitations(): [] {
    return [];
  }

  private assertAvailable(): void {
    const outage = this.data.outage();
    if (outage) throw outage;
  }
}
