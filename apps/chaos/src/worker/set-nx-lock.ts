import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster, Redis } from 'ioredis';
import { now } from '../clock.js';
import type { Outcome } from '../history/events.js';
import { redisKeyOf } from '../settings.js';
import type { Lock, Work } from './lock.js';
import type { Briefing } from './protocol.js';
import type { Job } from './workload.js';

const RETRY_INTERVAL = 25;
const DELETE_IF_OURS = `
if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end`;

class Refusal extends Error {
  constructor(readonly outcome: Outcome) {
    super(outcome);
  }
}

export async function openLock({ route, settings }: Briefing): Promise<Lock> {
  const client =
    'nodes' in route
      ? new Cluster(route.nodes, { natMap: route.natMap })
      : new Redis({ ...route.options, retryStrategy: () => RETRY_INTERVAL });
  // Commands reject too.
  client.on('error', () => undefined);
  return new SetNxLock(client, settings.ttl);
}

/**
 * The control: `SET key token NX PX ttl` and an owner-checked delete, with no renewal and no fence.
 * It is honest about its lease, which it counts from before the request was sent.
 */
class SetNxLock implements Lock {
  constructor(
    private readonly client: Redis | Cluster,
    private readonly ttl: number,
  ) {}

  async run({ keys, wait, ttl = this.ttl }: Job, work: Work): Promise<void> {
    const token = randomUUID();
    const deadline = now() + wait;
    const taken: string[] = [];
    let expiry = Infinity;
    const assertHeld = (): void => {
      if (now() >= expiry) throw new Refusal('lost');
    };
    try {
      for (const redisKey of keys.map(redisKeyOf).sort()) {
        expiry = Math.min(expiry, await this.take(redisKey, token, ttl, deadline));
        taken.push(redisKey);
      }
      await work({ fences: {}, assertHeld });
      assertHeld();
    } finally {
      await Promise.allSettled(taken.map((key) => this.client.eval(DELETE_IF_OURS, 1, key, token)));
    }
  }

  forceRelease(key: string): Promise<unknown> {
    return this.client.del(redisKeyOf(key));
  }

  outcomeOf(error: unknown): Outcome {
    return error instanceof Refusal ? error.outcome : 'unavailable';
  }

  async close(): Promise<void> {
    this.client.disconnect();
  }

  /** Gives the end of the lease. */
  private async take(
    redisKey: string,
    token: string,
    ttl: number,
    deadline: number,
  ): Promise<number> {
    for (;;) {
      const sentAt = now();
      if (await this.client.set(redisKey, token, 'PX', ttl, 'NX')) return sentAt + ttl;
      if (now() >= deadline) throw new Refusal('busy');
      await sleep(RETRY_INTERVAL);
    }
  }
}
