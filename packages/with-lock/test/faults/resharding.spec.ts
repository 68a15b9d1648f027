import { describe, expect, it } from '@jest/globals';
import { isFree, sleep, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { cluster } from '../support/topologies.js';
import { GRACE } from './suite/data-loss.js';
import { underLoad } from './suite/steady-load.js';

/** Its hash tag puts a key in slot 0. */
const IN_SLOT_0 = '{06S}';

describe('resharding', () => {
  const stage = new RedisStage(cluster);
  const move = (key: string) => stage.topology.set.migrateSlot(stage.prefix + key);

  it('begins no grace when two slots of a node move a second apart', async () => {
    const locks = await stage.app();
    const keys = ['{b}', '{f}'];
    expect(await stage.primaryOf(keys[0]!)).toBe(await stage.primaryOf(keys[1]!));
    for (const key of keys) {
      await Promise.all([move(key), sleep(1100)]);
      expect(await isFree(locks, key)).toBe(true);
    }
    expect(stage.logs).toEqual([]);
  });

  it("begins no grace when the slot of a node's member list moves, and keeps no new app waiting meanwhile", async () => {
    const locks = await stage.app();
    const [list] = (await (await stage.primaryOf('key')).call('KEYS', `${stage.prefix}*roll`)) as [
      string,
    ];
    const { failures } = await underLoad([locks], () =>
      stage.topology.set.migrateSlot(list, async () => {
        expect(await isFree(await stage.app(), 'key')).toBe(true);
      }),
    );
    expect([failures, stage.logs]).toEqual([[], []]);
  });

  it('keeps the whole grace on a node that restarts just after a slot has moved to it', async () => {
    const locks = await stage.app();
    await move('key');
    expect(await isFree(locks, 'key')).toBe(true);
    await (await stage.primaryOf('key')).restart();
    await stage.topology.set.whole();
    expect(await unavailability(locks.acquire('key', { wait: 3000 }))).toMatch(GRACE);
  });

  it('begins no grace on a new node that gets its first slots', async () => {
    const [locks, holder] = await stage.pair();
    const held = await holder.acquire('key');
    const node = await stage.topology.set.addNode();
    await sleep(2500);
    const source = await stage.primaryOf(IN_SLOT_0);
    const { failures } = await underLoad([locks, holder], () =>
      stage.topology.set.reshard(source, node, 300),
    );
    expect([failures, stage.logs]).toEqual([[], []]);
    expect(await node.call('DBSIZE')).toBeGreaterThan(0);
    await held.release();
  });
});

describe('a node that was promoted long ago', () => {
  const stage = new RedisStage(() => cluster({ replicas: 1 }));

  it('has no grace for a new app once slot 0 has moved to it', async () => {
    const { set } = stage.topology;
    const before = await stage.app();
    // A slot moves to the next primary in the list, so both of the others are replaced.
    for (const key of ['{c}', '{a}']) await set.failover(key, 'manual');
    await before.withLock(['{a}', '{c}'], () => {});
    await before.close();
    await set.migrateSlot(stage.prefix + IN_SLOT_0);
    await sleep(11_500);
    expect(await isFree(await stage.app(), [IN_SLOT_0, '{a}', '{b}', '{c}'])).toBe(true);
  });
});
