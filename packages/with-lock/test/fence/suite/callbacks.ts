import { AsyncLocalStorage } from 'node:async_hooks';
import { EventEmitter, once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import { failureOf, latch, sleep, times } from '../../support/observe.js';
import type { FenceStage } from '../support/fence-stage.js';
import { add, outside, read, write } from '../support/fence-stage.js';

export function callbacks(stage: FenceStage): void {
  it('grants a lock while the pool is full', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool({ max: 1 }))];
    await locks.withLock('key', () => add(client, 1), { wait: 0 });
    expect(await stage.balance()).toBe(1);
  });

  it("checks a statement that waited for a connection against its own lock, and nobody else's", async () => {
    const [locks, pool] = [await stage.app(), stage.pool({ max: 1 })];
    const byCallback = (id: string) =>
      new Promise((resolve, reject) => {
        pool.connect(
          (_error, client, release) =>
            void write(client!, 1, id).then(resolve, reject).finally(release),
        );
      });
    await stage.loseLock(locks, async () => {
      await stage.overtake();
      const busy = await pool.connect();
      const ofOthers = outside(() => Promise.all([write(pool, 1, 'b'), byCallback('c')]));
      const own = [write(pool, 1), byCallback('a')].map((call) => failureOf(call, LockLostError));
      busy.release();
      await Promise.all([ofOthers, ...own]);
    });
    expect(await Promise.all(['a', 'b', 'c'].map((id) => stage.balance(id)))).toEqual([0, 1, 1]);
  });

  it("checks a write that is made in another query's callback or event", async () => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool())];
    await stage.loseLock(locks, async () => {
      await read(client);
      await stage.overtake();
      const inCallback = new Promise((resolve) =>
        client.query('SELECT 1', () => resolve(write(client, 1))),
      );
      await failureOf(inCallback, LockLostError);
      for (const event of ['row', 'end']) {
        const inEvent = new Promise((resolve) => {
          client.query(new pg.Query('SELECT 1')).on(event, () => resolve(write(client, 1)));
        });
        await failureOf(inEvent, LockLostError);
      }
    });
  });

  it('does not tie a connection to the lock that it was opened beneath', async () => {
    const client = new (fenced(pg).Client)(stage.url());
    stage.afterTest(() => client.end());
    await stage.loseLock(await stage.app(), async () => {
      await client.connect();
      await stage.overtake();
    });
    await new Promise((resolve) => client.query('SELECT 1', () => resolve(write(client, 1))));
    expect(await stage.balance()).toBe(1);
  });

  it('prepares a named statement whose first use was refused, and checks it by its name alone', async () => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool())];
    const named = { name: 'fill', text: 'UPDATE wallets SET balance = $1', values: [1] };
    await stage.loseLock(locks, async () => {
      await stage.overtake();
      await failureOf(client.query(named), LockLostError);
      await outside(() => locks.withLock('other', () => client.query(named)));
      await failureOf(client.query({ name: 'fill', values: [2] } as pg.QueryConfig), LockLostError);
    });
    expect(await stage.balance()).toBe(1);
  });

  it.each(['DISCARD ALL', 'DEALLOCATE ALL'])('goes on after %s', async (sql) => {
    const [locks, client] = [await stage.app(), await stage.connect(stage.pool())];
    await locks.withLock('key', () => add(client, 1));
    await client.query(sql);
    await locks.withLock('key', () => add(client, 1));
    expect(await stage.balance()).toBe(2);
  });

  it('takes no round trip of its own for a read and a write, and sends nothing outside a lock', async () => {
    const [locks, client] = [
      await stage.app(),
      await stage.connect(stage.pool({}, { table: 'counted' })),
    ];
    await locks.withLock('key', () => read(client));
    const { stream } = (client as unknown as pg.Client).connection;
    let replies = '';
    stream.on('data', (chunk: Buffer) => (replies += chunk.toString('latin1')));
    const repliesTo = async (work: () => Promise<unknown>) => {
      replies = '';
      await work();
      const count = (message: RegExp) => replies.match(message)?.length;
      // oxlint-disable-next-line no-control-regex
      return { roundTrips: count(/Z\0\0\0\x05/g), statements: count(/(SELECT|UPDATE) 1\0/g) };
    };
    const locked = (work: () => Promise<unknown>, options = {}) =>
      repliesTo(() => locks.withLock('key', work, options));
    const deposit = () => add(client, 1);
    expect(await repliesTo(deposit)).toEqual({ roundTrips: 2, statements: 2 });
    for (const options of [{ mode: 'shared' }, { limit: 2 }, { fenced: false }])
      expect(await locked(deposit, options)).toEqual({ roundTrips: 2, statements: 2 });
    expect(await locked(() => read(client).then(deposit))).toEqual({
      roundTrips: 3,
      statements: 5,
    });
    expect(await locked(() => write(client, 2))).toEqual({ roundTrips: 2, statements: 3 });
    await client.query('BEGIN');
    expect(await locked(() => deposit().then(deposit))).toEqual({ roundTrips: 4, statements: 5 });
  });

  it('keeps the order and the answers of a client that pipelines', async () => {
    const [locks, client] = [
      await stage.app(),
      await stage.connect(stage.pool({ pipeline: true } as pg.PoolConfig)),
    ];
    await stage.loseLock(locks, async () => {
      await stage.overtake();
      const calls = times(12, (index) =>
        index % 3 === 2
          ? write(client, -1).catch(({ code }) => code)
          : outside(() =>
              index % 3 ? read(client) : write(client, index).then(({ rowCount }) => rowCount),
            ),
      );
      expect(await Promise.all(calls)).toEqual(
        [0, 3, 6, 9].flatMap((balance) => [1, balance, 'LOCK_LOST']),
      );
    });
  });

  it('keeps query_timeout', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const slow = { text: 'SELECT pg_sleep(0.3)', query_timeout: 20 };
    await expect(locks.withLock('key', () => pool.query(slow))).rejects.toThrow(
      'Query read timeout',
    );
    await locks.withLock('key', () => add(pool, 1));
    expect(await stage.balance()).toBe(1);
  });

  it('commits a write that the work did not await before the next holder begins', async () => {
    const [locks, pool] = [await stage.app(), stage.pool({ max: 1 })];
    const writes: Promise<unknown>[] = [];
    const deposit = async () => void writes.push(write(pool, (await read(stage.admin)) + 1));
    await Promise.all(times(30, () => locks.withLock('key', deposit)));
    await Promise.all(writes);
    expect(await stage.balance()).toBe(30);
  });

  it('leaves alone what a holder starts for later, unless it lost its lock', async () => {
    const [locks, pool] = [await stage.app(), stage.pool()];
    const later = latch();
    let afterGoodEnd!: Promise<unknown>, afterLoss!: Promise<unknown>;
    await locks.withLock(
      'key',
      () => void (afterGoodEnd = later.opened.then(() => write(pool, 1, 'b'))),
    );
    await stage.loseLock(locks, async () => {
      afterLoss = later.opened.then(() => write(pool, 1));
      await stage.overtake();
    });
    later.open();
    await Promise.all([afterGoodEnd, failureOf(afterLoss, LockLostError)]);
  });

  it('works through a Proxy, with a class of client that is given, and when it is fenced twice', async () => {
    class Given extends pg.Client {}
    const pool = new (fenced(fenced(pg)).Pool)({ connectionString: stage.url(), Client: Given });
    const proxy = new Proxy(pool, {});
    stage.afterTest(() => proxy.end());
    const client = new Proxy(await stage.connect(proxy), {});
    expect(client).toBeInstanceOf(Given);
    await stage.loseLock(await stage.app(), async () => {
      await write(client, 1);
      await stage.overtake();
      await failureOf(write(client, 2), LockLostError);
    });
  });

  it("refuses a lost holder's leftover loop for one ttl after its work has ended, unless that takes a new lock", async () => {
    const [locks, pool] = [await stage.app({ ttl: 1500 }), stage.pool()];
    let inLoop!: typeof outside;
    await stage.loseLock(locks, async () => {
      inLoop = AsyncLocalStorage.snapshot();
      await locks.forceRelease('key');
    });
    await failureOf(
      inLoop(() => write(pool, 1)),
      LockLostError,
    );
    await inLoop(() => locks.withLock('other', () => write(pool, 1, 'b')));
    await sleep(1500);
    await inLoop(() => write(pool, 2));
    expect(await stage.balance()).toBe(2);
  });

  it('opens no socket but those of the pool, even if each connects as it is made', async () => {
    const sockets: Socket[] = [];
    const stream = () => {
      const socket = connect(stage.postgres.port, '127.0.0.1');
      sockets.push(Object.assign(socket, { connect: () => socket }));
      return socket;
    };
    const [locks, pool] = [await stage.app(), stage.pool({ stream })];
    expect(sockets).toEqual([]);
    await locks.withLock('key', () => add(pool, 1));
    await pool.end();
    await waitFor(() => sockets.every(({ destroyed }) => destroyed), 'the socket to close');
    expect(sockets).toHaveLength(1);
  });

  it('leaves a pool of test doubles as it is', async () => {
    class Double extends EventEmitter {
      connect = (done: () => void) => done();
      end = (done: () => void) => done();
      query(text: string, _values: unknown, done: (error: null, result: unknown) => void) {
        done(null, text);
      }
    }
    const [locks, pool] = [await stage.app(), stage.pool({ Client: Double as never })];
    expect(await locks.withLock('key', () => pool.query('the text'))).toBe('the text');
  });

  it.each<[string, new (config: string) => pg.Client]>([
    [
      'has no queue',
      class extends pg.Client {
        _queryQueue = { shift: () => undefined };
        _errorAllQueries() {}
      },
    ],
    [
      'puts queries past its queue',
      class extends pg.Client {
        override query(...args: unknown[]): never {
          Object.assign(this, { _queryQueue: [] });
          return super.query(...(args as [string])) as never;
        }
      },
    ],
    [
      'puts queries off, and drops their async context',
      class extends pg.Client {
        override query(...args: unknown[]): never {
          return outside(() => sleep(1).then(() => super.query(...(args as [string])))) as never;
        }
      },
    ],
  ])('sends no write beneath a lock through a client that %s', async (_, Client) => {
    const client = new (fenced({ ...pg, Client }).Client)(stage.url());
    client.on('error', () => undefined);
    client.connect().catch(() => undefined);
    await once(client.connection, 'backendKeyData').catch(() => undefined);
    stage.afterTest(() => client.connection.stream.destroy());
    const call = (await stage.app()).withLock('key', async () => write(client, 1));
    await expect(call).rejects.toThrow(/can't see this client's queries/);
    expect(await stage.balance()).toBe(0);
  });

  it('says what is wrong with its arguments', () => {
    expect(() => fenced(pg.Pool as never)).toThrow(/takes the pg module itself/);
    expect(() => fenced(undefined as never)).toThrow(/but got undefined/);
    expect(() => fenced(pg, { tabel: 'a' } as never)).toThrow(/no option "tabel"/);
    for (const table of ['', 'a.b.c', '"a"', 'a\0', 'é'.repeat(32), 1 as never])
      expect(() => fenced(pg, { table })).toThrow(/must be "name" or "schema.name"/);
  });
}
