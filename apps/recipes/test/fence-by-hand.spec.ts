import { type PostgresServer, startPostgres } from '@app/dev-servers';
import { afterAll, beforeAll, beforeEach, expect, it } from '@jest/globals';
import { ConflictException } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { type Decide, Wallet, Wallets } from '../src/fence-by-hand.js';
import { Apps, gate, times } from './support/apps.js';

const apps = new Apps();
let postgres: PostgresServer;
let db: DataSource;

beforeAll(async () => {
  postgres = await startPostgres();
  db = new DataSource({
    type: 'postgres',
    url: postgres.url,
    entities: [Wallet],
    synchronize: true,
  });
  await db.initialize();
});
beforeEach(() => db.query(`truncate wallets; insert into wallets values ('ann', 0)`));
afterAll(async () => {
  await db.destroy();
  await postgres.stop();
});

const pair = () => apps.pair(() => new Wallets(db.getRepository(Wallet)));
const balance = async () => (await db.query('select balance from wallets'))[0].balance;
const loseLock = () => apps.redis.call('DEL', 'lock:wallet:ann');

function add(amount: number, meanwhile?: () => unknown): Decide {
  return async (balance) => (await meanwhile?.(), balance + amount);
}

it('loses no update', async () => {
  const wallets = await pair();
  await times(20, (index) => wallets[index % 2]!.change('ann', add(1)));
  expect(await balance()).toBe(20);
});

it('refuses a write whose successor has only read so far', async () => {
  const [first, second] = await pair();
  const [stale, successor] = [gate(), gate()];
  const staleCall = first.change('ann', add(1, stale.reach));
  await stale.reached;
  await loseLock();
  const call = second.change('ann', add(10, successor.reach));
  await successor.reached;
  stale.open();
  await expect(staleCall).rejects.toBeInstanceOf(ConflictException);
  successor.open();
  await call;
  expect(await balance()).toBe(10);
});

it('refuses a holder whose claim comes after a later one', async () => {
  const [wallets] = await pair();
  await db.query('update wallets set fence = $1', [Number.MAX_SAFE_INTEGER]);
  await expect(wallets.change('ann', add(1))).rejects.toBeInstanceOf(ConflictException);
  expect(await balance()).toBe(0);
});

it('succeeds if its write went through though its lock was lost', async () => {
  const [wallets] = await pair();
  await wallets.change('ann', add(1, loseLock));
  expect(await balance()).toBe(1);
});
