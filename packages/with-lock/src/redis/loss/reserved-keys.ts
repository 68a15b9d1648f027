import { reservedValue } from '../format/values.js';
import type { Server } from '../servers/server.js';
import type { ConfirmedLease } from './confirmations.js';
import { isAlwaysNoted } from '../history/eviction.js';
import type { Graces } from './graces.js';
import type { Surroundings } from './surroundings.js';
import type { TakeBackLane } from './take-back-lane.js';

/** Each takes about 300 bytes for as long as its `minHold`, which may be days. */
const MOST_REMEMBERED = 100_000;

interface Reserved {
  lease: ConfirmedLease;
  readonly slot: number;
  readonly until: number;
  readonly isNoted: boolean;
}

/** The keys that only a `minHold` of this process keeps. Nothing renews them, so they are taken back from here. */
export class ReservedKeys {
  private readonly byValueAndKey = new Map<string, Reserved>();
  /** A Map's iterator goes on through later entries, so this gives the oldest in constant time. */
  private oldest: Iterator<string> | undefined;

  constructor(
    private readonly session: Surroundings,
    private readonly graces: Graces,
    private readonly takeBacks: TakeBackLane,
    private readonly release: (key: string, value: string) => void,
  ) {}

  get isEmpty(): boolean {
    return this.byValueAndKey.size === 0;
  }

  add({ key, token, share, confirmation }: ConfirmedLease, keepFor: number): void {
    const { layout } = this.session;
    const { byValueAndKey } = this;
    // No work runs under it, so it need not outlast a failover on the old primary.
    const lease = { key, token, ttl: Infinity, share, confirmation, isHeld: false };
    const [slot, until] = [layout.slot(layout.redisKey(key)), performance.now() + keepFor];
    byValueAndKey.set(`${reservedValue(lease)} ${key}`, {
      lease,
      slot,
      until,
      isNoted: isAlwaysNoted(keepFor),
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
      const server = this.session.topology.serverFor(slot);
      if (now >= until) {
        this.byValueAndKey.delete(name);
        // Its note has no expiry, and on Cluster nothing else may visit its slot for long.
        const isNoted = reserved.isNoted || (server && server.history.eviction.needsLedger);
        if (isNoted && !this.session.layout.hasOneSlot) {
          this.release(lease.key, reservedValue(lease));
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
    const { layout } = this.session;
    const { era, eviction } = server.history;
    if (lease.confirmation.era !== era) return true;
    // No beat sees the ledger of each slot, so its eviction begins no era.
    return this.graces.guardsLedgerOf(server) && !layout.hasOneSlot && !eviction.isCalm;
  }
}
