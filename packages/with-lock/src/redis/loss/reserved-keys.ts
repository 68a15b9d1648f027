import { reservedValue } from '../format/values.js';
import { isAlwaysBackedUp } from '../history/eviction.js';
import type { Server } from '../servers/server.js';
import type { ConfirmedLease } from './confirmations.js';
import type { Graces } from './graces.js';
import type { StoreParts } from './store-parts.js';
import type { TakeBackOperation } from './take-back-operation.js';

/** Each takes about 300 bytes for as long as its `minHold`, which may be days. */
const MOST_REMEMBERED = 100_000;

interface Reserved {
  lease: ConfirmedLease;
  readonly slot: number;
  readonly until: number;
  readonly isBackedUp: boolean;
}

/** The keys that only a `minHold` of this process keeps. Nothing renews them, so they are taken back from here. */
export class ReservedKeys {
  private readonly byValueAndKey = new Map<string, Reserved>();
  /** A Map's iterator goes on through later entries, so this gives the oldest in constant time. */
  private oldest: Iterator<string> | undefined;

  constructor(
    private readonly parts: StoreParts,
    private readonly graces: Graces,
    private readonly takeBacks: TakeBackOperation,
    private readonly clearBackup: (key: string, value: string) => void,
  ) {}

  get isEmpty(): boolean {
    return this.byValueAndKey.size === 0;
  }

  add({ key, token, share, confirmation }: ConfirmedLease, keepFor: number): void {
    const { layout } = this.parts;
    const { byValueAndKey } = this;
    // `ttl` is only used to refuse a lease that the old primary may grant anew. No work runs under
    // this one, so that would do no harm.
    const lease = { key, token, ttl: Infinity, share, confirmation, isHeld: false };
    const [slot, until] = [layout.slot(layout.redisKey(key)), performance.now() + keepFor];
    byValueAndKey.set(`${reservedValue(lease)} ${key}`, {
      lease,
      slot,
      until,
      isBackedUp: isAlwaysBackedUp(keepFor),
    });
    if (byValueAndKey.size <= MOST_REMEMBERED) return;
    this.oldest ??= byValueAndKey.keys();
    byValueAndKey.delete(String(this.oldest.next().value));
  }

  remove(key: string, value: string): void {
    this.byValueAndKey.delete(`${value} ${key}`);
  }

  /** Forgets those that have ended, and takes back those that their server may have lost. */
  review(): void {
    const now = performance.now();
    this.oldest = undefined;
    for (const [name, reserved] of this.byValueAndKey) {
      const { lease, slot, until } = reserved;
      const server = this.parts.topology.serverFor(slot);
      if (now >= until) {
        this.byValueAndKey.delete(name);
        // Its backup entry has no expiry, and on Cluster no sweep may reach its slot for long.
        const isBackedUp = reserved.isBackedUp || (server && server.history.eviction.needsBackup);
        if (isBackedUp && !this.parts.layout.hasOneSlot) {
          this.clearBackup(lease.key, reservedValue(lease));
        }
      } else if (server && !server.outage && this.mayBeLost(lease, server)) {
        this.takeBacks.forMinHold(lease, Math.ceil(until - now), (answer) => {
          if (answer.kind === 'done') reserved.lease = { ...lease, confirmation: answer };
          if (answer.kind === 'gone') this.byValueAndKey.delete(name);
        });
      }
    }
  }

  private mayBeLost(lease: ConfirmedLease, server: Server): boolean {
    const { layout } = this.parts;
    const { epoch, eviction } = server.history;
    if (lease.confirmation.epoch !== epoch) return true;
    // Heartbeats don't check the backup of each slot, so its eviction begins no epoch.
    return this.graces.mayLoseBackup(server) && !layout.hasOneSlot && !eviction.isStable;
  }
}
