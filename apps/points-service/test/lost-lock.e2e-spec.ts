import { waitFor } from '@app/dev-servers';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { expectSoundLedger, refusal } from './support/assertions.js';
import { BOOT_TIMEOUT, deploy, type Deployment } from './support/deployment.js';
import type { Instance, Reply } from './support/instance.js';

let deployment: Deployment;
let stale: Instance;
let successor: Instance;

beforeAll(async () => {
  deployment = await deploy();
  // Long timeouts leave the fence as the only thing that can stop a holder that wakes up.
  [stale, successor] = await Promise.all([
    deployment.start({ LOCK_TTL: '600', DATABASE_TIMEOUT: '60000' }),
    deployment.start({ DATABASE_TIMEOUT: '60000' }),
  ]);
}, BOOT_TIMEOUT);
afterAll(() => deployment.stop());

/** Freezes `instance` just after its first write to `table`. Gives a way to let it go on. */
async function freezeAfter(table: string, instance: Instance, request: () => Promise<Reply>) {
  const { reply, proceed } = await deployment.pauseAt(table, request);
  instance.process.child.kill('SIGSTOP');
  await proceed();
  return () => {
    instance.process.child.kill('SIGCONT');
    return reply;
  };
}

describe('a holder that is frozen past ttl, between its read and its write', () => {
  it('has its write refused by the database', async () => {
    await successor.earn('ann', 10);
    const refusals = await stale.fenceRefusals();
    const thaw = await freezeAfter('accounts', stale, () => stale.spend('ann', 10));
    expect((await successor.spend('ann', 10)).status).toBe(201);

    expect(await thaw()).toMatchObject(refusal(409, 'STALE_FENCE'));
    expect(await stale.fenceRefusals()).toBe(refusals + 1);
    await expectSoundLedger(successor, 'ann', { entries: 2, balance: 0 });
  });

  it('is refused even though its successor has only read so far', async () => {
    const fenceOf = async () =>
      (await deployment.query(`select fence from accounts where user_id = 'bea'`))[0]?.fence;
    const thawStale = await freezeAfter('accounts', stale, () => stale.earn('bea', 1));
    const staleFence = await waitFor(fenceOf, 'the first claim');
    const thawSuccessor = await freezeAfter('accounts', successor, () => successor.earn('bea', 10));
    await waitFor(async () => (await fenceOf()) !== staleFence, 'the second claim');

    expect(await thawStale()).toMatchObject(refusal(409, 'STALE_FENCE'));
    expect((await thawSuccessor()).status).toBe(201);
    await expectSoundLedger(successor, 'bea', { entries: 1, balance: 10 });
  });

  it('does not pay for a unit that has gone to another buyer', async () => {
    await successor.send('PUT /sales/hats', { stock: 1, price: 5 });
    await Promise.all([successor.earn('cal', 5), successor.earn('dee', 5)]);
    const thaw = await freezeAfter('sales', stale, () =>
      stale.send('POST /sales/hats/orders', { userId: 'cal' }),
    );
    expect((await successor.send('POST /sales/hats/orders', { userId: 'dee' })).status).toBe(201);

    expect(await thaw()).toMatchObject(refusal(409, 'STALE_FENCE'));
    await expectSoundLedger(successor, 'cal', { entries: 1, balance: 5 });
  });

  it('writes neither half of a transfer when its second row is refused', async () => {
    await successor.earn('eve', 5);
    const thaw = await freezeAfter('accounts', stale, () =>
      stale.send('POST /transfers', { from: 'eve', to: 'fay', amount: 5 }),
    );
    await successor.earn('fay', 1);

    expect(await thaw()).toMatchObject(refusal(409, 'STALE_FENCE'));
    await expectSoundLedger(successor, 'eve', { entries: 1, balance: 5 });
  });

  it('gives the answer of the repeat that overtook it', async () => {
    const thaw = await freezeAfter('accounts', stale, () => stale.earn('gus', 5, 'overtaken'));
    const repeat = await successor.earn('gus', 5, 'overtaken');

    expect(await thaw()).toEqual(repeat);
    await expectSoundLedger(successor, 'gus', { entries: 1, balance: 5 });
  });

  it('is rolled back if another request has used its Idempotency-Key meanwhile', async () => {
    const thaw = await freezeAfter('accounts', stale, () => stale.earn('hal', 5, 'taken'));
    await successor.earn('ida', 5, 'taken');

    expect(await thaw()).toMatchObject(refusal(422, 'IDEMPOTENCY_KEY_REUSED'));
    await expectSoundLedger(successor, 'hal', { entries: 0, balance: 0 });
  });
});

describe('a holder that loses its locks, when nobody else has claimed the account', () => {
  async function loseLocksDuring(request: () => Promise<Reply>) {
    const thaw = await freezeAfter('accounts', stale, request);
    await waitFor(async () => {
      const keys = (await deployment.redis.call('KEYS', 'lock:*:*')) as string[];
      return keys.length === 0;
    }, 'the leases to end');
    return thaw();
  }

  it('answers with what it committed, and so does a repeat', async () => {
    const first = await loseLocksDuring(() => stale.earn('jo', 5, 'lost'));
    expect(first).toMatchObject({ status: 201, body: { balanceAfter: 5 } });
    expect(await successor.earn('jo', 5, 'lost')).toEqual(first);
  });

  it('answers with what a nested lock committed', async () => {
    const reply = await loseLocksDuring(() => stale.send('POST /users/kim/check-in'));
    expect(reply).toMatchObject({ status: 201, body: { balanceAfter: 1 } });
  });

  it('answers with its refusal, and so does a repeat', async () => {
    const first = await loseLocksDuring(() => stale.spend('lee', 5, 'lost-and-short'));
    await successor.earn('lee', 5);
    expect(first).toMatchObject(refusal(422, 'BALANCE_SHORT'));
    expect(await successor.spend('lee', 5, 'lost-and-short')).toEqual(first);
  });

  it('writes nothing if its reentrant call had not entered, and can be repeated', async () => {
    const correct = (api: Instance) => api.send('PUT /users/max/points', { balance: 9 }, 'early');
    expect(await loseLocksDuring(() => correct(stale))).toMatchObject(refusal(500, 'LOCK_LOST'));
    expect((await correct(successor)).body).toMatchObject({ amount: 9, balanceAfter: 9 });
  });
});

it('a holder that is frozen inside its transaction does not keep the account from others', async () => {
  const impatient = await deployment.start({ LOCK_TTL: '600', DATABASE_TIMEOUT: '3000' });
  const thaw = await freezeAfter('ledger_entries', impatient, () => impatient.earn('ned', 1));
  expect((await successor.earn('ned', 10)).status).toBe(201);

  expect(await thaw()).toMatchObject(refusal(503, 'DATABASE_UNAVAILABLE'));
  await expectSoundLedger(successor, 'ned', { entries: 1, balance: 10 });
});
