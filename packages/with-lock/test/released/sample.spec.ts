import type { NodeProcess } from '@app/dev-servers';
import { startNodeProcess } from '@app/dev-servers';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import {
  expectSoundLedger,
  refusal,
} from '../../../../apps/points-service/test/support/assertions.js';
import type { Deployment } from '../../../../apps/points-service/test/support/deployment.js';
import { BOOT_TIMEOUT, deploy } from '../../../../apps/points-service/test/support/deployment.js';
import type { Reply } from '../../../../apps/points-service/test/support/instance.js';
import { Instance } from '../../../../apps/points-service/test/support/instance.js';
import { buildRelease } from './release.js';

const TABLES = ['accounts', 'ledger_entries', 'sales', 'orders', 'receipts'];

/** One write of each kind, and a refusal. Entries are numbered from 1, so the second is reversed. */
const WRITES: [route: string, body: object | undefined, status: number][] = [
  ['POST /users/alice/points/earn', { amount: 100 }, 201],
  ['POST /users/alice/points/spend', { amount: 30 }, 201],
  ['DELETE /users/alice/points/ledger/2', undefined, 200],
  ['PUT /users/bob/points', { balance: 50 }, 200],
  ['POST /users/bob/check-in', undefined, 201],
  ['POST /transfers', { from: 'alice', to: 'bob', amount: 10 }, 201],
  ['PUT /sales/hats', { stock: 3, price: 5 }, 200],
  ['POST /sales/hats/orders', { userId: 'bob' }, 201],
  ['POST /users/bob/points/spend', { amount: 1000 }, 422],
];

const READS = [
  'GET /users/alice/points',
  'GET /users/alice/points/ledger',
  'GET /users/bob/points',
  'GET /users/bob/points/ledger?limit=2',
  'GET /sales/hats',
];

for (const version of ['0.1.0', '0.2.0']) {
  const { describe, sample } = buildRelease(version);
  describe(`today's sample, on tables that the sample of ${version} filled`, () =>
    upgradeFrom(sample));
}

function upgradeFrom(sample: string): void {
  let deployment: Deployment;
  let released: NodeProcess;
  let old: Instance;
  let today: Instance;
  let before: { writes: Reply[]; reads: Reply[]; rows: object[][] };

  const read = (instance: Instance) => Promise.all(READS.map((route) => instance.send(route)));
  const rows = () =>
    Promise.all(TABLES.map((table) => deployment.query(`select * from ${table} order by 1, 2`)));

  async function write(instance: Instance): Promise<Reply[]> {
    const replies = [];
    for (const [index, [route, body]] of WRITES.entries()) {
      replies.push(await instance.send(route, body, `write-${index}`));
    }
    return replies;
  }

  beforeAll(async () => {
    deployment = await deploy();
    released = startNodeProcess(sample, {
      env: { ...deployment.env, HOST: '', PORT: '0' },
    });
    old = await Instance.of(released);
    before = { writes: await write(old), reads: await read(old), rows: await rows() };
    expect(before.writes.map(({ status }) => status)).toEqual(WRITES.map((write) => write[2]));
    today = await deployment.start();
  }, 2 * BOOT_TIMEOUT);

  afterAll(async () => {
    await released.stop('SIGKILL');
    await deployment.stop();
  });

  it('keeps every row, and reads it as the released sample did', async () => {
    expect(before.rows.map(({ length }) => length)).toEqual([2, 8, 1, 1, WRITES.length]);
    const unfenced = before.rows.map((table) => table.map((row) => ({ ...row, fence: undefined })));
    expect(await rows()).toEqual(unfenced);
    expect(await read(today)).toEqual(before.reads);
  });

  it('gives each repeated write its first answer, and changes nothing', async () => {
    expect(await write(today)).toEqual(before.writes);
    expect(await read(today)).toEqual(before.reads);
  });

  it('lets a released instance that still runs read, but not write or use up a key', async () => {
    const stored = await rows();
    for (const [route, body] of WRITES) {
      // Its check-in may still be in the pause after the first.
      const failures = route.endsWith('check-in') ? [429, 500] : [500];
      expect(failures).toContain((await old.send(route, body, 'too-late')).status);
    }
    expect(await rows()).toEqual(stored);
    expect(await read(old)).toEqual(before.reads);
  });

  it('writes on, past the units and the reversals that are stored', async () => {
    expect(await today.send('DELETE /users/alice/points/ledger/2')).toMatchObject(
      refusal(422, 'ALREADY_REVERSED'),
    );
    const order = await today.send('POST /sales/hats/orders', { userId: 'alice' });
    expect(order).toMatchObject({ status: 201, body: { unit: 2 } });
    expect((await today.earn('bob', 4)).status).toBe(201);
    await expectSoundLedger(today, 'alice', { entries: 5, balance: 85 });
    await expectSoundLedger(today, 'bob', { entries: 5, balance: 60 });
  });
}
