import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import { expectSoundLedger, refusal } from './support/assertions.js';
import { BOOT_TIMEOUT, deploy, type Deployment } from './support/deployment.js';
import type { Instance, Reply } from './support/instance.js';

let deployment: Deployment;
let one: Instance;
let two: Instance;

beforeAll(async () => {
  deployment = await deploy();
  const settings = { LOCK_WAIT: '25000' };
  [one, two] = await Promise.all([deployment.start(settings), deployment.start(settings)]);
}, BOOT_TIMEOUT);
afterAll(() => deployment.stop());

afterEach(async () => {
  expect([await one.fenceRefusals(), await two.fenceRefusals()]).toEqual([0, 0]);
});

function atOnce(count: number, send: (instance: Instance, index: number) => Promise<Reply>) {
  return Promise.all(
    Array.from({ length: count }, (_, index) => send(index % 2 ? one : two, index)),
  );
}

function tally(replies: Reply[]) {
  const counts: Record<number, number> = {};
  for (const { status } of replies) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

describe('on two processes, with no write refused by the fence', () => {
  it('200 earns at once leave a ledger in which each balance follows from the last', async () => {
    expect(tally(await atOnce(200, (api) => api.earn('ann', 3)))).toEqual({ 201: 200 });
    await expectSoundLedger(one, 'ann', { entries: 200, balance: 600 });
  });

  it('spends at once never overdraw', async () => {
    await one.earn('bea', 10);
    expect(tally(await atOnce(30, (api) => api.spend('bea', 1)))).toEqual({ 201: 10, 422: 20 });
    await expectSoundLedger(one, 'bea', { entries: 11, balance: 0 });
  });

  it('opposite transfers at once all succeed, and make or lose no point', async () => {
    await Promise.all([one.earn('cal', 1000), one.earn('dee', 1000)]);
    const replies = await atOnce(100, (api, index) =>
      api.send(
        'POST /transfers',
        index % 4 < 2
          ? { from: 'cal', to: 'dee', amount: 3 }
          : { from: 'dee', to: 'cal', amount: 1 },
      ),
    );
    expect(tally(replies)).toEqual({ 201: 100 });
    await expectSoundLedger(one, 'cal', { entries: 101, balance: 900 });
    await expectSoundLedger(one, 'dee', { entries: 101, balance: 1100 });
  });

  it('reversals of one entry at once undo it once', async () => {
    await one.earn('eve', 100);
    const { body: entry } = await one.earn('eve', 5);
    const replies = await atOnce(10, (api) =>
      api.send(`DELETE /users/eve/points/ledger/${entry.id}`),
    );
    expect(tally(replies)).toEqual({ 200: 1, 422: 9 });
  });

  it('a correction among earns sets the balance that it was asked to', async () => {
    const replies = await atOnce(40, (api, index) =>
      index % 5 ? api.earn('fay', 1) : api.send('PUT /users/fay/points', { balance: 500 }),
    );
    const corrections = replies.filter((reply) => reply.status === 200);
    expect(corrections.map((reply) => reply.body.balanceAfter)).toEqual(Array(8).fill(500));
  });
});

describe('an Idempotency-Key', () => {
  beforeAll(async () => {
    await one.earn('gus', 1000);
    await one.send('PUT /sales/hats', { stock: 10, price: 1 });
  });

  it.each<[string, object | undefined, number]>([
    ['POST /users/gus/points/earn', { amount: 5 }, 201],
    ['POST /users/gus/points/spend', { amount: 5 }, 201],
    ['PUT /users/gus/points', { balance: 700 }, 200],
    ['POST /users/gus/check-in', undefined, 201],
    ['POST /transfers', { from: 'gus', to: 'hal', amount: 5 }, 201],
    ['POST /sales/hats/orders', { userId: 'gus' }, 201],
  ])('gives simultaneous repeats of %s the first answer', async (route, body, status) => {
    const { length: before } = await one.ledger('gus');
    const replies = await atOnce(10, (api) => api.send(route, body, route.replace(' ', ':')));
    expect(replies[0]!.status).toBe(status);
    expect(replies).toEqual(Array(10).fill(replies[0]));
    expect(await one.ledger('gus')).toHaveLength(before + 1);
  });

  it('gives a repeated reversal its entry, not a refusal', async () => {
    const route = `DELETE /users/ida/points/ledger/${(await one.earn('ida', 5)).body.id}`;
    const first = await one.send(route, undefined, 'undo');
    expect(first.status).toBe(200);
    expect(await two.send(route, undefined, 'undo')).toEqual(first);
  });

  it('keeps a repeated offer from restocking a sale', async () => {
    const first = await one.send('PUT /sales/mugs', { stock: 2, price: 0 }, 'open');
    await one.send('POST /sales/mugs/orders', { userId: 'jo' });
    expect(await two.send('PUT /sales/mugs', '{ "price": 0, "stock": 2 }', 'open')).toEqual(first);
    expect((await one.send('GET /sales/mugs')).body.stock).toBe(1);
  });

  it('repeats a refusal, even when the request would now succeed', async () => {
    const first = await one.spend('kim', 5, 'too-early');
    await one.earn('kim', 5);
    expect(first).toMatchObject(refusal(422, 'BALANCE_SHORT'));
    expect(await two.spend('kim', 5, 'too-early')).toEqual(first);
  });

  it('is refused with another amount, route or user', async () => {
    await one.earn('lee', 5, 'once');
    expect([
      await two.earn('lee', 6, 'once'),
      await two.spend('lee', 5, 'once'),
      await two.earn('max', 5, 'once'),
    ]).toMatchObject(Array(3).fill(refusal(422, 'IDEMPOTENCY_KEY_REUSED')));
    expect([await one.balance('lee'), await one.balance('max')]).toEqual([5, 0]);
  });

  it('lets one of several different requests through, when they come at once', async () => {
    const replies = await atOnce(10, (api, index) => api.earn(`rival-${index}`, 1, 'contested'));
    expect(tally(replies)).toEqual({ 201: 1, 422: 9 });
  });

  it('is not used up by bad input, or by a 429', async () => {
    const checkIn = () => one.send('POST /users/ned/check-in', undefined, 'patient');
    await deployment.redis.call('SET', 'lock:check-in:ned', 'another holder', 'PX', 30_000);
    expect((await one.earn('ned', 0.5, 'patient')).status).toBe(400);
    expect((await checkIn()).status).toBe(429);
    await deployment.redis.call('DEL', 'lock:check-in:ned');
    expect((await checkIn()).status).toBe(201);
  });

  it.each([
    ['is empty', ''],
    ['has a space', 'two words'],
    ['is not ASCII', 'é'],
    ['is too long', 'k'.repeat(256)],
  ])('that %s is a 400', async (_, key) => {
    const { status, body } = await one.earn('oz', 1, key);
    expect([status, body.message]).toEqual([400, expect.stringContaining('Idempotency-Key')]);
  });
});
