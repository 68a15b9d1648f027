import { waitFor } from '@app/dev-servers';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { LockBusyError, LockLostError } from 'nestjs-with-lock';
import { context } from '../../src/lock/call/context.js';
import type { GuardAnswer, Pass } from '../../src/lock/guard/guard.js';
import { guards } from '../../src/lock/guard/guard.js';
import { passesOver } from '../../src/lock/guard/passes-over.js';
import { abortOf, failureOf, isFree, latch, nextTurn, unavailability } from '../support/observe.js';
import { MemoryStage } from '../support/stage.js';

const stage = new MemoryStage();
const ADMITTED = { kind: 'admitted' } as const;

let asked: { pass: Pass; answer: (answer: GuardAnswer) => void }[];
let reply: GuardAnswer | undefined;

beforeEach(() => {
  asked = [];
  reply = ADMITTED;
  guards.push({
    name: 'The guard',
    outage: () => undefined,
    admit(pass, answer) {
      asked.push({ pass, answer });
      if (reply) answer(reply);
    },
  });
});
afterEach(() => void guards.pop());

function keysOverHere(): string[] {
  const { held, kept } = passesOver(context.getStore());
  return [...new Set([...held, ...kept.flat()])].flatMap(({ keys }) => keys.map(({ key }) => key));
}

it('asks again if a key is lost while the guard decides, and heeds only the new answer', async () => {
  reply = undefined;
  const locks = await stage.app();
  const fences: number[] = [];
  const call = locks.withLock('key', ({ fence }) => fences.push(fence));
  await waitFor(() => asked.length === 1, 'the guard to be asked');
  await stage.evict('key');
  await waitFor(() => asked.length === 2, 'the guard to be asked again');
  asked[0]!.answer(ADMITTED);
  await nextTurn();
  expect([asked[0]!.pass.state, fences]).toEqual(['over', []]);
  asked[1]!.answer(ADMITTED);
  await call;
  expect(fences).toEqual([asked[1]!.pass.keys[0]!.fence]);
});

it('frees the key of a call that a guard fails, blocks or does not answer', async () => {
  const locks = await stage.app({ redisTimeout: 100, wait: 0 });
  const call = () => locks.withLock('key', () => 'ran');
  reply = { kind: 'failed', cause: new Error('No room') };
  expect(await unavailability(call())).toBe('No room');
  reply = { kind: 'blocked', key: 'key', why: 'somebody lingers.' };
  expect((await failureOf(call(), LockBusyError)).detail).toMatch(/somebody lingers/);
  reply = undefined;
  expect(await unavailability(call())).toMatch(/^The guard did not answer/);
  expect(await locks.inspect('key')).toBeNull();
});

it('asks no guard about a limit or a lock with fenced: false', async () => {
  const locks = await stage.app();
  await locks.withLock('key', () => 1, { limit: 2 });
  await locks.withLock('key', () => 1, { fenced: false });
  expect(asked).toEqual([]);
});

it('finds the running holders and the kept keys that code is beneath, by their common spelling', async () => {
  const locks = await stage.app();
  const seen = await locks.scope(async () => {
    await locks.withLock('ABCDEF0123456789ABCDEF01', () => 1);
    await locks.withLock('read', () => 1, { mode: 'shared' });
    return locks.withLock('outer', () => locks.withLock('inner', keysOverHere));
  });
  expect(seen).toEqual(['inner', 'outer', 'abcdef0123456789abcdef01']);
});

it('counts a lazy query that the work returns as beneath the lock', async () => {
  const locks = await stage.app();
  // oxlint-disable-next-line no-thenable
  const query = { then: (resolve: (keys: string[]) => void) => resolve(keysOverHere()) };
  expect(await locks.withLock('key', () => query)).toEqual(['key']);
});

it('counts what a holder leaves running only if the lock was lost, and no new lock is taken', async () => {
  const locks = await stage.app();
  const ended = latch();
  const leftOver: Promise<string[]>[] = [];
  await locks.withLock('key', () => void leftOver.push(ended.opened.then(keysOverHere)));
  const lost = locks.withLock('key', async ({ signal }) => {
    leftOver.push(ended.opened.then(keysOverHere));
    leftOver.push(ended.opened.then(() => locks.withLock('next', keysOverHere)));
    asked[1]!.pass.keys[0]!.lose('the guard said so');
    await abortOf(signal);
  });
  expect((await failureOf(lost, LockLostError)).detail).toMatch(/the guard said so/);
  await nextTurn();
  ended.open();
  expect(await Promise.all(leftOver)).toEqual([[], ['key'], ['next']]);
});

it('keeps the key for what is still on its way to a guard, but not for ever', async () => {
  const locks = await stage.app({ redisTimeout: 200 });
  const arrive = await locks.withLock('key', () => asked[0]!.pass.use());
  expect(await isFree(locks, 'key')).toBe(false);
  arrive();
  await nextTurn();
  expect(await isFree(locks, 'key')).toBe(true);
  await locks.withLock('key', () => asked.at(-1)!.pass.use());
  expect(await locks.withLock('key', () => 'ran')).toBe('ran');
});
