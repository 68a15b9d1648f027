import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { type LockEvent, type RedisLockService, WithLock } from 'nestjs-with-lock';
import { filter, map, type Observable, tap } from 'rxjs';
import { bootInMemory, failureOf, nothing } from './support/apps.js';
import { advance, useFakeTimers } from './support/fake-timers.js';

function record(locks: RedisLockService) {
  const events: LockEvent[] = [];
  locks.events.subscribe((event) => events.push(event));
  return events;
}

describe('an event', () => {
  const call = { keys: ['key'], name: 'unnamed' };

  it('says how long a call waited, and how long it held', async () => {
    const { locks } = await bootInMemory();
    useFakeTimers();
    const first = await locks.acquire('key');
    const events = record(locks);
    const second = locks.acquire('key');
    await advance(30);
    await first.release();
    await advance(12);
    await (await second).release();
    expect(events).toHaveLength(3);
    expect(events).toContainEqual({ ...call, type: 'acquired', waited: 30 });
    expect(events.filter(({ type }) => type === 'released')).toEqual([
      { ...call, type: 'released', held: 30 },
      { ...call, type: 'released', held: 12 },
    ]);
  });

  it('tells of each refusal, also of one that onBusy answers', async () => {
    const { store, locks } = await bootInMemory();
    useFakeTimers();
    await locks.acquire('key');
    const events = record(locks);
    const controller = new AbortController();
    const refused = [
      locks.withLock('key', nothing, { wait: 20, onBusy: 'skip' }),
      failureOf(locks.withLock('key', nothing, { signal: controller.signal })),
    ];
    await advance(50);
    controller.abort();
    await Promise.all(refused);
    store.setAvailable(false);
    await failureOf(locks.withLock('other', nothing));
    expect(events).toEqual([
      { ...call, type: 'busy', waited: 20 },
      { ...call, type: 'cancelled', waited: 50 },
      { ...call, type: 'unavailable', waited: 0, keys: ['other'] },
    ]);
  });

  it('ends each hold once: as released, lost or release-failed', async () => {
    const { store, locks } = await bootInMemory();
    const events = record(locks);
    await failureOf(locks.withLock('key', () => Promise.reject(new Error('The work failed'))));
    await failureOf(locks.withLock('key', () => store.lose('key')));
    await locks.withLock('key', () => store.setAvailable(false));
    expect(events).toEqual(
      ['released', 'lost', 'release-failed'].flatMap((type) => [
        { ...call, type: 'acquired', waited: expect.any(Number) },
        { ...call, type, held: expect.any(Number) },
      ]),
    );
  });

  it('is named by the option, else the template, else the method, else "unnamed"', async () => {
    class Orders {
      @WithLock('order:<0>', { name: 'checkout' })
      async named(_id: string) {}
      @WithLock('order:<0>')
      async template(_id: string) {}
      @WithLock(['order:<0>', 'cart:<0>'])
      async templates(_id: string) {}
      @WithLock((id: string) => `order:${id}`)
      async computed(_id: string) {}
    }
    const { locks } = await bootInMemory();
    const orders = locks.bind(new Orders());
    const events = record(locks);
    for (const method of ['named', 'template', 'templates', 'computed'] as const) {
      await orders[method]('7');
    }
    await locks.withLock('order:7', nothing, { name: 'refund' });
    await locks.withLock('order:7', nothing);
    expect(events.filter(({ type }) => type === 'acquired').map(({ name }) => name)).toEqual([
      'checkout',
      'order:<0>',
      'order:<0>,cart:<0>',
      'Orders.computed',
      'refund',
      'unnamed',
    ]);
  });
});

describe('a listener that throws harms no lock and no other listener, and is logged once', () => {
  const fail = () => {
    throw new Error('Oops');
  };
  const reject: () => unknown = async () => fail();
  const listeners: Record<string, (events: Observable<LockEvent>) => unknown> = {
    'as a function': (events) => events.subscribe(fail),
    'as an observer': (events) => events.subscribe({ next: fail }),
    'when async': (events) => events.subscribe(reject),
    'behind a pipe': (events) => events.pipe(filter(Boolean), map(String)).subscribe(fail),
    'when async behind a pipe': (events) => events.pipe(map(String)).subscribe(reject),
    'inside an operator': (events) => events.pipe(tap(fail)).subscribe(),
  };

  it.each(Object.entries(listeners))('%s', async (_how, listen) => {
    const { locks, logs } = await bootInMemory();
    listen(locks.events);
    const events = record(locks);
    expect(await locks.withLock('key', () => 'ran')).toBe('ran');
    await nextTurn();
    expect(await locks.inspect('key')).toBeNull();
    expect(events.map(({ type }) => type)).toEqual(['acquired', 'released']);
    expect(logs).toEqual(['error A listener of lock events threw: Oops']);
  });
});
