export type Work = () => Promise<void>;

/** Where Redis is. A Cluster is named by any one of its nodes. */
export interface RedisAddress {
  readonly url: string;
  readonly isCluster: boolean;
  /** Where it is given, our lock finds the primary through these. */
  readonly sentinel?: { name: string; sentinels: { host: string; port: number }[] };
}

/** What a polling lock lets its user tune for speed. */
export interface Setting {
  readonly retryInterval?: number;
  readonly autoPipelining?: boolean;
}

export type Take = (userId: string, work: Work) => Promise<void>;

/** One lock library, connected. */
export interface LockClient {
  readonly withLock: Take;
  /** As `withLock`, with no end to the wait. */
  readonly withLockEventually?: Take;
  /** Takes one of a semaphore's `LIMIT` permits. */
  readonly withPermit?: Take;
  close(): Promise<void>;
}

export type Connect = (redis: RedisAddress, setting: Setting) => Promise<LockClient>;

/** The lease of every contender: our default. */
export const TTL = 10_000;

/** How many holders a semaphore lets in. */
export const LIMIT = 8;

/** For workloads in which nobody waits, so that the interval does not matter. */
export const DEFAULT_RETRY_INTERVAL = 10;
