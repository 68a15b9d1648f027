import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { expectSoundLedger, refusal } from './support/assertions.js';
import { BOOT_TIMEOUT, deploy, type Deployment } from './support/deployment.js';
import type { Instance } from './support/instance.js';

let deployment: Deployment;
let api: Instance;

beforeAll(async () => {
  deployment = await deploy();
  api = await deployment.start();
}, BOOT_TIMEOUT);
afterAll(() => deployment.stop());

const reverse = (user: string, id: number) => api.send(`DELETE /users/${user}/points/ledger/${id}`);
const transfer = (from: string, to: string, amount: number) =>
  api.send('POST /transfers', { from, to, amount });
const order = (sale: string, userId: string) => api.send(`POST /sales/${sale}/orders`, { userId });

describe('points', () => {
  it('a user who was never seen has no points and an empty ledger', async () => {
    expect(await api.balance('nobody')).toBe(0);
    const { body } = await api.send('GET /users/nobody/points/ledger');
    expect(body).toEqual({ entries: [], nextCursor: null });
  });

  it('an earn and a spend answer with their signed entries', async () => {
    const earned = await api.earn('ann', 10);
    const spent = await api.spend('ann', 4);
    expect([earned.status, spent.status]).toEqual([201, 201]);
    expect(spent.body).toEqual({ id: expect.any(Number), amount: -4, balanceAfter: 6 });
    expect(await api.ledger('ann')).toEqual([earned.body, spent.body]);
  });

  it('a spend may empty a balance, but not overdraw it', async () => {
    await api.earn('bea', 5);
    expect(await api.spend('bea', 6)).toMatchObject(refusal(422, 'BALANCE_SHORT'));
    await api.spend('bea', 5);
    await expectSoundLedger(api, 'bea', { entries: 2, balance: 0 });
  });

  it('setting a balance writes the difference as an entry', async () => {
    await api.earn('cal', 10);
    const reply = await api.send('PUT /users/cal/points', { balance: 3 });
    expect(reply).toMatchObject({ status: 200, body: { amount: -7, balanceAfter: 3 } });
  });

  it('a balance reaches the largest safe integer exactly, and nothing takes it past', async () => {
    const balance = Number.MAX_SAFE_INTEGER;
    await api.send('PUT /users/rich/points', { balance: balance - 1 });
    await api.earn('rich', 1);
    await api.earn('donor', 1);
    expect(await api.earn('rich', 1)).toMatchObject(refusal(422, 'BALANCE_OVERFLOW'));
    expect(await transfer('donor', 'rich', 1)).toMatchObject(refusal(422, 'BALANCE_OVERFLOW'));
    await expectSoundLedger(api, 'rich', { entries: 2, balance });
    await expectSoundLedger(api, 'donor', { entries: 1, balance: 1 });
  });

  it('a second check-in within 2 s is told when to come back', async () => {
    const replies = await Promise.all([1, 2].map(() => api.send('POST /users/dee/check-in')));
    expect(replies.sort((a, b) => a.status - b.status)).toMatchObject([
      { status: 201, body: { amount: 1, balanceAfter: 1 } },
      { ...refusal(429, 'TOO_SOON'), retryAfter: '2' },
    ]);
  });
});

describe('the ledger', () => {
  it('is paged oldest first, and a full last page has no cursor', async () => {
    for (const amount of [1, 2, 3, 4]) await api.earn('eve', amount);
    const first = await api.send('GET /users/eve/points/ledger?limit=2');
    const last = await api.send(
      `GET /users/eve/points/ledger?limit=2&cursor=${first.body.nextCursor}`,
    );
    expect(first.body.entries).toMatchObject([{ amount: 1 }, { amount: 2 }]);
    expect(last.body).toMatchObject({ entries: [{ amount: 3 }, { amount: 4 }], nextCursor: null });
  });

  it.each([
    'update ledger_entries set amount = 0',
    'delete from ledger_entries',
    'truncate ledger_entries cascade',
  ])('refuses "%s" in the database', async (statement) => {
    await expect(deployment.query(statement)).rejects.toThrow('ledger_entries is append-only');
  });
});

describe('a reversal', () => {
  it('undoes an entry once, and cannot itself be reversed', async () => {
    await api.earn('fay', 20);
    const { body: entry } = await api.spend('fay', 5);
    const reversal = await reverse('fay', entry.id);
    expect(reversal).toMatchObject({ status: 200, body: { amount: 5, balanceAfter: 20 } });
    expect(await reverse('fay', entry.id)).toMatchObject(refusal(422, 'ALREADY_REVERSED'));
    expect(await reverse('fay', reversal.body.id)).toMatchObject(refusal(422, 'NOT_REVERSIBLE'));
  });

  it('is refused while the points are spent, and allowed once they are back', async () => {
    const { body: entry } = await api.earn('gus', 5);
    await api.spend('gus', 1);
    expect(await reverse('gus', entry.id)).toMatchObject(refusal(422, 'BALANCE_SHORT'));
    await api.earn('gus', 1);
    expect((await reverse('gus', entry.id)).body.balanceAfter).toBe(0);
  });

  it("is refused for either half of a transfer, and for an order's payment", async () => {
    await api.earn('hal', 10);
    const { body: halves } = await transfer('hal', 'ida', 3);
    await api.send('PUT /sales/hats', { stock: 1, price: 2 });
    await order('hats', 'hal');
    const payment = (await api.ledger('hal')).at(-1)!;
    expect([
      await reverse('hal', halves.from.id),
      await reverse('ida', halves.to.id),
      await reverse('hal', payment.id),
    ]).toMatchObject(Array(3).fill(refusal(422, 'NOT_REVERSIBLE')));
  });

  it("finds neither an unknown entry nor another user's", async () => {
    const { body: entry } = await api.earn('jo', 5);
    expect(await reverse('jo', 999_999_999_999)).toMatchObject(refusal(404, 'ENTRY_UNKNOWN'));
    expect(await reverse('kim', entry.id)).toMatchObject(refusal(404, 'ENTRY_UNKNOWN'));
  });
});

describe('a transfer', () => {
  it('answers with both entries, or changes neither account', async () => {
    await api.earn('max', 10);
    expect(await transfer('max', 'lee', 11)).toMatchObject(refusal(422, 'BALANCE_SHORT'));
    expect(await transfer('max', 'lee', 4)).toMatchObject({
      status: 201,
      body: { from: { amount: -4, balanceAfter: 6 }, to: { amount: 4, balanceAfter: 4 } },
    });
    await expectSoundLedger(api, 'lee', { entries: 1, balance: 4 });
  });
});

describe('a sale', () => {
  it('takes the price for each unit, until the buyer is short or it is sold out', async () => {
    const offer = await api.send('PUT /sales/mugs', { stock: 1, price: 7 });
    expect(offer).toMatchObject({ status: 200, body: { stock: 1, price: 7 } });
    expect(await order('mugs', 'ned')).toMatchObject(refusal(422, 'BALANCE_SHORT'));
    await api.earn('ned', 20);
    expect(await order('mugs', 'ned')).toMatchObject({ status: 201, body: { unit: 1 } });
    expect(await order('mugs', 'ned')).toMatchObject(refusal(410, 'SOLD_OUT'));
    expect((await api.send('GET /sales/mugs')).body).toEqual({ stock: 0, price: 7 });
    await expectSoundLedger(api, 'ned', { entries: 2, balance: 13 });
  });

  it('may be free, and never repeats a unit after a restock', async () => {
    for (const unit of [1, 2]) {
      await api.send('PUT /sales/pins', { stock: 1, price: 0 });
      expect((await order('pins', 'oz')).body).toEqual({ unit });
    }
  });

  it('that was never opened is not found', async () => {
    expect(await api.send('GET /sales/none')).toMatchObject(refusal(404, 'SALE_UNKNOWN'));
    expect(await order('none', 'oz')).toMatchObject(refusal(404, 'SALE_UNKNOWN'));
  });
});

describe('bad input', () => {
  const earn = 'POST /users/pat/points/earn';
  const ledger = 'GET /users/pat/points/ledger';
  const rowCounts = () =>
    deployment.query(`select (select count(*) from accounts) as accounts,
      (select count(*) from ledger_entries) as entries, (select count(*) from sales) as sales`);

  it.each<[string, string, object | string | undefined, string]>([
    ['a fraction', earn, { amount: 1.5 }, 'amount'],
    ['a string for a number', earn, { amount: '1' }, 'amount'],
    ['zero', earn, { amount: 0 }, 'amount'],
    ['a negative spend', 'POST /users/pat/points/spend', { amount: -1 }, 'amount'],
    ['an amount past 10^9', earn, { amount: 1e9 + 1 }, 'amount'],
    ['an infinite amount', earn, '{"amount":1e999}', 'amount'],
    ['no body', earn, undefined, 'amount'],
    ['a list for a body', earn, [{ amount: 1 }], 'amount'],
    ['deep nesting', earn, `{"amount":${'['.repeat(500)}${']'.repeat(500)}}`, 'amount'],
    ['broken JSON', earn, '{"amount":', 'JSON'],
    ['an unknown field', earn, { amount: 1, bonus: 1 }, 'bonus'],
    ['a field on a check-in', 'POST /users/pat/check-in', { amount: 5 }, 'amount'],
    ['a field on a reversal', 'DELETE /users/pat/points/ledger/1', { amount: 5 }, 'amount'],
    ['an unsafe balance', 'PUT /users/pat/points', { balance: 2 ** 53 }, 'balance'],
    ['a NUL in a path', 'GET /users/a%00b/points', undefined, 'userId'],
    ['a line break after an id', 'POST /users/pat%0A/check-in', undefined, 'userId'],
    ['a NUL in a body', 'POST /transfers', { from: 'a\0', to: 'b', amount: 1 }, 'from'],
    ['a long id', `PUT /sales/${'s'.repeat(65)}`, { stock: 1, price: 1 }, 'saleId'],
    ['a number for an id', 'POST /sales/pins/orders', { userId: 7 }, 'userId'],
    ['a negative price', 'PUT /sales/caps', { stock: 1, price: -1 }, 'price'],
    ['a transfer to oneself', 'POST /transfers', { from: 'a', to: 'a', amount: 1 }, 'to must'],
    ['a broken cursor', `${ledger}?cursor=1e3`, undefined, 'cursor'],
    ['a cursor past any id', `${ledger}?cursor=${'9'.repeat(30)}`, undefined, 'cursor'],
    ['a limit past 1,000', `${ledger}?limit=1001`, undefined, 'limit'],
    ['a limit given twice', `${ledger}?limit=1&limit=2`, undefined, 'limit'],
    ['an entry id in words', 'DELETE /users/pat/points/ledger/first', undefined, 'id must'],
  ])('%s is a 400 that names the cause, and changes nothing', async (_, route, body, cause) => {
    const before = await rowCounts();
    for (const key of [undefined, 'bad-input']) {
      const reply = await api.send(route, body, key);
      expect(reply.status).toBe(400);
      expect(String(reply.body.message)).toContain(cause);
    }
    expect(await rowCounts()).toEqual(before);
  });

  it('a huge body is a 413', async () => {
    const reply = await api.send(earn, { amount: 1, padding: 'x'.repeat(5_000_000) });
    expect(reply).toMatchObject({ status: 413, body: { message: 'request entity too large' } });
  });
});

describe('for its operators', () => {
  it('the service listens on loopback only', () => {
    expect(new URL(api.url).hostname).toBe('127.0.0.1');
  });

  it('Swagger describes every write with its Idempotency-Key', async () => {
    expect(await api.text('/docs')).toContain('swagger-ui');
    const { paths } = (await api.send('GET /docs-json')).body;
    const writes = Object.values<any>(paths).flatMap((path) => [path.post, path.put, path.delete]);
    const header = expect.objectContaining({ name: 'Idempotency-Key', in: 'header' });
    expect(writes.filter(Boolean)).toMatchObject(
      Array(8).fill({ parameters: expect.arrayContaining([header]) }),
    );
  });

  it('/health reports on the lock and the database', async () => {
    expect(await api.send('GET /health')).toMatchObject({
      status: 200,
      body: { details: { lock: { status: 'up' }, database: { status: 'up' } } },
    });
  });

  it('/metrics labels locks by their template, never by a user or a key', async () => {
    await api.earn('private-user', 1, 'private-key');
    const metrics = await api.text('/metrics');
    expect(metrics).toContain('"balance:<userId>"');
    expect(metrics).not.toContain('private-');
  });
});
