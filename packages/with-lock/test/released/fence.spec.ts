import { waitFor } from '@app/dev-servers';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import {
  add,
  FenceStage,
  inTransaction,
  outside,
  read,
  write,
} from '../fence/support/fence-stage.js';
import { HolderProcess } from '../fence/support/holder.js';
import type { Deposit } from '../fence/support/holder.main.js';
import { failureOf } from '../support/observe.js';
import { sourceOf } from '../support/target.js';
import { buildRelease } from './release.js';

const release = buildRelease('0.3.0');
const OLD_TABLE = 'public.with_lock_fences';

release.describe('the fence, beside a process of 0.3', () => {
  const stage = new FenceStage();
  let old: HolderProcess;

  beforeAll(async () => void (old = await HolderProcess.start(release.library)), 60_000);
  afterAll(() => old.kill());

  const begin = (pause: Deposit['pause'], transaction?: Deposit['transaction']) =>
    old.run('begin', [{ id: 'a', pause, transaction }]);
  const finish = async () => (await old.run('finish'))[0];

  /** The old process has made its table, and has deposited 1. */
  async function deploy(first: 'the old one' | 'the new one') {
    const { url, admin } = await stage.database();
    const [locks, pool] = [await stage.app(), stage.pool({ connectionString: url })];
    if (first === 'the new one') await locks.withLock('a', () => read(pool));
    const redis = sourceOf(stage.topology.target());
    await old.run('open', 'pg', url, 'fenced', {
      redis,
      prefix: stage.prefix,
      ttl: 90_000,
      restartGrace: 0,
    });
    stage.afterTest(() => old.run('close'));
    await begin('before the read').then(finish);
    return { locks, pool, admin };
  }

  it.each(['the old one', 'the new one'] as const)(
    'each refuses a stale holder of the other, if %s ran first',
    async (first) => {
      const { locks, pool, admin } = await deploy(first);
      await begin('before the write');
      await stage.evict('a');
      await locks.withLock('a', () => add(pool, 10));
      expect(await finish()).toMatchObject({ committed: false, failure: 'LOCK_LOST' });

      const stale = locks.withLock('a', async () => {
        const balance = await read(pool);
        await stage.evict('a');
        await begin('before the read').then(finish);
        await write(pool, balance + 100);
      });
      await failureOf(stale, LockLostError);
      expect(await read(admin)).toBe(12);
    },
  );

  it("each waits for the other's open transaction", async () => {
    const { locks, pool, admin } = await deploy('the old one');
    await begin('after the write', 'inside the lock');
    await stage.evict('a');
    const impatient = locks.withLock('a', () => read(pool), { wait: 0 });
    expect((await failureOf(impatient, LockLostError)).detail).toMatch(/the backend with pid \d+/);
    const next = locks.withLock('a', () => add(pool, 10));
    await stage.untilBlocked();
    await Promise.all([finish(), next]);

    let successor!: Promise<unknown>;
    await inTransaction(pool, async (client) => {
      const balance = await locks.withLock('a', () => read(client));
      successor = outside(() => begin('before the read').then(finish));
      await stage.until('a', 'taken');
      await write(client, balance + 100);
    });
    await successor;
    expect(await read(admin)).toBe(113);
  });

  it('refuses a first claim that comes after the old process has removed the row of a later holder', async () => {
    const { locks, pool, admin } = await deploy('the old one');
    const isEmpty = async () => (await stage.rows(OLD_TABLE, admin)) === 0;
    await waitFor(isEmpty, 'the old process to remove its row');
    await inTransaction(pool, read);
    const stale = locks.withLock('a', async () => {
      await stage.evict('a');
      await begin('before the read').then(finish);
      await waitFor(isEmpty, 'the old process to remove its row');
      await write(pool, 100);
    });
    await failureOf(stale, LockLostError);
    expect(await read(admin)).toBe(2);
  });

  it('does not sweep the row that the old process prolongs for a long holder', async () => {
    const { locks, pool, admin } = await deploy('the old one');
    await begin('before the write');
    await admin.query(`UPDATE ${OLD_TABLE} SET expires_at = now();
      INSERT INTO ${OLD_TABLE} SELECT holder, holder, 0, now() + interval '1 min' FROM ${OLD_TABLE}`);
    for (let claims = 0; claims < 250; claims++) await locks.withLock('b', () => read(pool));
    expect(await finish()).toMatchObject({ committed: true });
  });
});
