import { Test, type TestingModule } from '@nestjs/testing';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import {
  LockBusyError,
  LockLostError,
  LockUnavailableError,
  RedisLockService,
} from 'nestjs-with-lock';
import { MemoryLockStore, RedisLockTestingModule } from 'nestjs-with-lock/testing';
import { Writes } from '../writes/writes.js';
import { LedgerRepository } from './ledger.repository.js';
import { PointsService } from './points.service.js';
import type { Posting } from './posting.js';

/** One account with no fence, so that only the lock keeps it right. */
class FakeLedger {
  balance = 0;
  afterRead = () => {};

  async balanceOf() {
    const { balance } = this;
    this.afterRead();
    return balance;
  }

  async append(_trx: unknown, { amount, balanceAfter }: Posting) {
    this.balance = balanceAfter;
    return { id: 1, amount, balanceAfter };
  }
}

let store: MemoryLockStore;
let ledger: FakeLedger;
let app: TestingModule;
let points: PointsService;

beforeEach(async () => {
  store = new MemoryLockStore();
  ledger = new FakeLedger();
  app = await Test.createTestingModule({
    imports: [RedisLockTestingModule.forRoot({ store, wait: 200 })],
    providers: [
      PointsService,
      { provide: LedgerRepository, useValue: ledger },
      { provide: Writes, useValue: { commit: (write: () => unknown) => write() } },
    ],
  }).compile();
  app.useLogger(false);
  await app.init();
  points = app.get(PointsService);
});
afterEach(() => app.close());

const earn = (amount: number) => points.post('ann', { kind: 'earn', amount });
const loseLock = () => void store.lose('balance:ann');

it('earns at once take turns', async () => {
  const entries = await Promise.all([earn(1), earn(2), earn(3)]);
  expect(entries.map((entry) => entry.balanceAfter)).toEqual([1, 3, 6]);
});

it('a correction keeps the lock from its read to its write', async () => {
  await Promise.all([points.correct('ann', 50), earn(1)]);
  expect(ledger.balance).toBe(51);
});

it('a busy lock refuses the earn', async () => {
  await using _held = await app.get(RedisLockService).acquire('balance:ann');
  await expect(earn(1)).rejects.toBeInstanceOf(LockBusyError);
  expect(ledger.balance).toBe(0);
});

it('an unavailable lock refuses the earn', async () => {
  store.setAvailable(false);
  await expect(earn(1)).rejects.toBeInstanceOf(LockUnavailableError);
  expect(ledger.balance).toBe(0);
});

it('a lock that is lost before a reentrant call is an error, and nothing is written', async () => {
  ledger.afterRead = loseLock;
  await expect(points.correct('ann', 7)).rejects.toBeInstanceOf(LockLostError);
  expect(ledger.balance).toBe(0);
});
