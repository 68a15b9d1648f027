import { readFileSync } from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { abortOf, queued, times } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import type { App } from '../support/stage.js';
import type { Topology } from '../support/topologies.js';
import { cluster, single } from '../support/topologies.js';
import { expectWakeUps } from '../support/wake-ups.js';

const page = readFileSync(new URL('../../../../docs/deployment.md', import.meta.url), 'utf8');
const [username, ...RULE] = /^ACL SETUSER (.+)$/m.exec(page)![1]!.split(' ') as [string];
const password = (RULE as string[]).find((word) => word.startsWith('>'))!.slice(1);

/** The further rights that the page's table gives for a need. */
function rightsFor(need: string): string[] {
  const row = page.split('\n').find((line) => line.startsWith(`| ${need}`) && line.includes('`+'));
  return row!.match(/\+[\w\\|]+/g)!.map((right) => right.replace('\\', ''));
}

/** Goes down every path of every script that a healthy server can reach. */
async function useEverything(ours: App, theirs: App) {
  await expectWakeUps(ours, theirs);
  await ours.withLock(['{s}a', '{s}b'], () => theirs.tryAcquire('{s}a', { wait: 20 }));
  await ours.withLock('{s}kept', () => ours.withLock('{s}kept', () => {}, { minHold: 60_000 }), {
    reentrant: true,
  });
  const held = await ours.acquire('key');
  const waiter = theirs.withLock('key', () => {});
  await queued(ours, 'key');
  await theirs.forceRelease('key');
  await Promise.all([abortOf(held.signal), waiter]);
}

/** Runs the action as a user with these rights: none may be missing, and none to spare. */
async function expectExactly<T extends Topology>(
  stage: RedisStage<T>,
  rights: string[],
  action: (ours: App, theirs: App) => Promise<unknown>,
) {
  await stage.onPrimaries('ACL', 'SETUSER', username, 'reset', ...rights);
  await stage.onPrimaries('CONFIG', 'RESETSTAT');
  const apps = await Promise.all(
    times(2, () => stage.appWith({ username, password }, { prefix: 'lock:' })),
  );
  await action(apps[0]!, apps[1]!);

  // ioredis introduces itself with CLIENT, and does not mind a refusal.
  const refused = (await stage.onPrimaries('ACL', 'LOG')).flat() as string[][];
  const objects = refused.map((entry) => entry[entry.indexOf('object') + 1]!);
  expect(objects.filter((object) => !object.startsWith('client'))).toEqual([]);
  expect(stage.logsLike(/refuses|unreachable/)).toEqual([]);
  const stats = (await stage.onPrimaries('INFO', 'commandstats')).join();
  const commands = rights.filter((right) => right.startsWith('+')).map((right) => right.slice(1));
  expect(commands.filter((command) => !stats.includes(`cmdstat_${command}:`))).toEqual([]);
}

describe('the ACL rule in the docs', () => {
  describe('on a single Redis', () => {
    const stage = new RedisStage(single);

    it('is enough, and has no command to spare', () => expectExactly(stage, RULE, useEverything));

    it('is enough for list() and a database number with the rights given for them', async () => {
      const rights = [...RULE, ...rightsFor('`list()`'), ...rightsFor('A database')];
      await stage.onPrimaries('ACL', 'SETUSER', username, 'reset', ...rights);
      const locks = await stage.appWith({ username, password, db: 2 }, { prefix: 'lock:' });
      await locks.acquire('key');
      const keys = [];
      for await (const { key } of locks.list()) keys.push(key);
      expect(keys).toEqual(['key']);
    });
  });

  describe('on a Cluster', () => {
    const stage = new RedisStage(cluster);

    it('is enough, through a slot migration too, and has no command to spare', () =>
      expectExactly(stage, [...RULE, ...rightsFor('Cluster')], async (ours, theirs) => {
        await useEverything(ours, theirs);
        const held = await ours.acquire('moving');
        await stage.topology.set.migrateSlot('lock:moving', () => held.release());
        expect(await theirs.inspect('moving')).toBeNull();
      }));
  });
});
