import { waitFor } from '@app/dev-servers';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { expectSoundLedger, refusal } from './support/assertions.js';
import { BOOT_TIMEOUT, deploy, type Deployment } from './support/deployment.js';
import type { Instance, Reply } from './support/instance.js';

const LOCK_LOST = refusal(500, 'LOCK_LOST');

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

/** Freezes `instance` just after its first statement on `table`. Gives a way to let it go on. */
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
  // It would not commit after a loss that it knows of. The count shows that PostgreSQL stopped it first.
  let refusals: number;
  beforeEach(async () => void (refusals = await stale.fenceRefusals()));
  afterEach(async () => expect(await stale.fenceRefusals()).toBe(refusals + 1));

  it('has its write refused by the database', async () => {
    await successor.earn('ann', 10);
    const thaw = await freezeAfter('accounts', stale, () => stale.spend('ann', 10));
    expect((await successor.spend('ann', 10)).status).toBe(201);

    expect(await thaw()).toMatchObject(LOCK_LOST);
    await expectSoundLedger(successor, 'ann', { entries: 2, balance: 0 });
  });

  it('is refused even though its successor has only read so far', async () => {
    const thawStale = await freezeAfter('accounts', stale, () => stale.earn('bea', 1));
    const thawSuccessor = await freezeAfter('accounts', successor, () => successor.earn('bea', 10));

    expect(await thawStale()).toMatchObject(LOCK_LOST);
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

    expect(await thaw()).toMatchObject(LOCK_LOST);
    await expectSoundLedger(successor, 'cal', { entries: 1, balance: 5 });
  });

  it('writes neither half of a transfer when only its second key has passed on', async () => {
    await successor.earn('eve', 5);
    const thaw = await freezeAfter('accounts', stale, () =>
      stale.send('POST /transfers', { from: 'eve', to: 'fay', amount: 5 }),
    );
    await successor.earn('fay', 1);

    expect(await thaw()).toMatchObject(LOCK_LOST);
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

it('a holder that does not know that its key was deleted has its write refused', async () => {
  const [unaware, next] = [successor, stale];
  await next.earn('oz', 10);
  const thaw = await freezeAfter('accounts', unaware, () => unaware.spend('oz', 10));
  await deployment.redis.call('DEL', 'lock:balance:oz');
  expect((await next.spend('oz', 10)).status).toBe(201);

  expect(await thaw()).toMatchObject(LOCK_LOST);
  await expectSoundLedger(next, 'oz', { entries: 2, balance: 0 });
});

describe('a holder that loses its locks, when nobody else has taken them', () => {
  // Each commit of a ledger entry reads this table, so a test can pause a request there.
  beforeAll(() =>
    deployment.query(`create table commits ();
      create function read_commits() returns trigger language plpgsql
        as 'begin perform from commits; return null; end';
      create constraint trigger at_commit after insert on ledger_entries
        initially deferred for each row execute function read_commits()`),
  );

  async function loseLocksAfter(table: string, request: () => Promise<Reply>) {
    const thaw = await freezeAfter(table, stale, request);
    await waitFor(async () => {
      const keys = (await deployment.redis.call('KEYS', 'lock:*:*')) as string[];
      // The key of a scheduled job's tick stays.
      return keys.every((key) => key.includes('@'));
    }, 'the leases to end');
    return thaw();
  }

  it('answers with what it committed, and so does a repeat', async () => {
    const first = await loseLocksAfter('commits', () => stale.earn('jo', 5, 'lost'));
    expect(first).toMatchObject({ status: 201, body: { balanceAfter: 5 } });
    expect(await successor.earn('jo', 5, 'lost')).toEqual(first);
  });

  it('answers with what a nested lock committed, with no Idempotency-Key', async () => {
    const reply = await loseLocksAfter('commits', () => stale.send('POST /users/kim/check-in'));
    expect(reply).toMatchObject({ status: 201, body: { balanceAfter: 1 } });
  });

  it('writes nothing if it had not committed, and can be repeated', async () => {
    const earn = (api: Instance) => api.earn('pat', 5, 'uncommitted');
    expect(await loseLocksAfter('ledger_entries', () => earn(stale))).toMatchObject(LOCK_LOST);
    expect((await earn(successor)).status).toBe(201);
    await expectSoundLedger(successor, 'pat', { entries: 1, balance: 5 });
  });

  it('does not use up its Idempotency-Key for a refusal, whose read may be out of date', async () => {
    const spend = (api: Instance) => api.spend('lee', 5, 'lost-and-short');
    expect(await loseLocksAfter('accounts', () => spend(stale))).toMatchObject(LOCK_LOST);
    await successor.earn('lee', 5);
    expect((await spend(successor)).status).toBe(201);
  });

  it('writes nothing if its reentrant call had not entered, and can be repeated', async () => {
    const correct = (api: Instance) => api.send('PUT /users/max/points', { balance: 9 }, 'early');
    expect(await loseLocksAfter('accounts', () => correct(stale))).toMatchObject(LOCK_LOST);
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
