import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { slotOf, tagOf } from './slots.js';
import { TOKEN_PREFIX } from './values.js';

// The names here are a stored format: processes of different releases must agree on them.
// docs/stored-format.md describes it.

/** Braces must be absent or form a hash tag. After any other "{", our own tags would not work. */
const CLUSTER_PREFIX = /^[^{]*(\{[^}]+\}.*)?$/s;

/** Where one app's keys, channel and tokens are in Redis. */
export class Layout {
  readonly processId: string;
  private readonly stateKeys: string[] = [];
  private readonly backupKeys: string[] = [];
  private tokens = 0;

  /** @param prefix The client's `keyPrefix`, then the module's `prefix`. */
  constructor(
    readonly prefix: string,
    private readonly clustered: boolean,
  ) {
    if (prefix.includes('\0'))
      throw new TypeError('The options prefix and keyPrefix must not hold a NUL.');
    if (clustered && !CLUSTER_PREFIX.test(prefix)) {
      throw new TypeError(
        'On Cluster, a "{" in the option prefix must open a hash tag such as {locks}.',
      );
    }
    const host = hostname().replace(/[^\w.-]/g, '_');
    this.processId = `${TOKEN_PREFIX}${host}:${process.pid}:${randomBytes(6).toString('base64url')}`;
  }

  get channel(): string {
    return this.prefix + this.processId;
  }

  newToken(): string {
    return `${this.processId}:${(this.tokens++).toString(36)}`;
  }

  redisKey(key: string): string {
    return this.prefix + key;
  }

  lockKey(redisKey: string): string {
    return redisKey.slice(this.prefix.length);
  }

  /** Without Cluster, all keys count as being in slot 0. */
  slot(redisKey: string): number {
    return this.clustered ? slotOf(redisKey) : 0;
  }

  /** The hash with the highest fence and the queues of all keys in a slot. */
  stateKey(slot: number): string {
    return (this.stateKeys[slot] ??= `${this.prefix}\0${this.tag(slot)}state`);
  }

  /**
   * The lease backup, stored as `ledger`: a hash with a copy of each lease in a slot. It has no
   * expiry, so it outlives the eviction of keys that have one.
   */
  backupKey(slot: number): string {
    return (this.backupKeys[slot] ??= `${this.prefix}\0${this.tag(slot)}ledger`);
  }

  /** The member list, stored as `roll`: a hash of the apps that use a primary, in one of its slots. */
  memberListKey(slot: number): string {
    return `${this.prefix}\0${this.tag(slot)}roll`;
  }

  /** A list that is never written. An idle app waits for it. */
  idleKey(slot: number): string {
    return `${this.prefix}\0${this.tag(slot)}idle`;
  }

  /** Whether all keys of ours are in one slot. */
  get hasOneSlot(): boolean {
    return !this.clustered || this.prefix.includes('{');
  }

  /** A hash tag that puts a name in the slot, unless the prefix has chosen one for all names. */
  tag(slot: number): string {
    return this.hasOneSlot ? '' : `{${tagOf(slot)}}`;
  }

  /** The slot of all keys, if they have one between them. */
  get onlySlot(): number | undefined {
    return this.hasOneSlot ? this.slot(this.stateKey(0)) : undefined;
  }
}
