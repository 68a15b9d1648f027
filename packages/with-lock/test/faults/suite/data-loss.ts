import { expect } from '@jest/globals';
import type { HeldLock } from 'nestjs-with-lock';
import { isFree, queued } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import type { AppOptions } from '../../support/stage.js';

export const GRACE = /restarted or failed over/;

/**
 * Holds one lock of each kind through a loss of data, and on until the grace has ended. On Cluster, all
 * of their keys are in the slot of the key `'key'`.
 */
export async function expectLocksToSurvive(
  stage: RedisStage,
  options: AppOptions,
  lose: () => Promise<unknown>,
) {
  const [ours, theirs] = await stage.pair(options);
  const keyOf = (name: string) => `{${stage.prefix}key}${name}`;
  const [plain, a, b, reserved, limited, read] = [
    'plain',
    'a',
    'b',
    'reserved',
    'limited',
    'read',
  ].map(keyOf) as [string, ...string[]];
  const held = [
    await ours.acquire(plain),
    await ours.acquire([a!, b!]),
    ...(await Promise.all([ours, theirs].map((locks) => locks.acquire(limited!, { limit: 2 })))),
    ...(await Promise.all([ours, theirs].map((locks) => locks.acquire(read!, { mode: 'shared' })))),
  ];
  await ours.withLock(reserved!, () => {}, { minHold: 600_000 });
  const { fence } = held[0]!;
  const waiter = theirs.withLock(plain, (lock: HeldLock) => lock.fence, { wait: Infinity });

  await lose();
  await theirs.withLock(keyOf('other'), () => {}, { wait: Infinity });
  await queued(theirs, plain);

  for (const key of [plain, a, b, reserved, read])
    expect([key, await isFree(theirs, key!)]).toEqual([key, false]);
  expect(await theirs.tryAcquire(limited!, { limit: 2 })).toBeNull();
  expect((await theirs.inspect(read!))?.holders).toHaveLength(2);
  expect(held[0]!.fence).toBe(fence);
  for (const handle of held) await handle.release();
  expect(await waiter).toBeGreaterThan(fence);
  expect(stage.logsLike(/lost the lock/)).toEqual([]);
}
