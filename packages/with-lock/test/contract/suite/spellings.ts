import { expect, it } from '@jest/globals';
import { LockLostError } from 'nestjs-with-lock';
import { Counter, expectRising, failureOf, fenceFrom } from '../../support/observe.js';
import { isFree, times } from '../../support/observe.js';
import type { Stage } from '../../support/stage.js';

const UUID = 'wallet:0B9E2F6A-5C1D-4E8F-A7B3-9D4C6E1F2A8B';
const SPELLINGS = [UUID, UUID.toLowerCase(), UUID.replace('F', 'f')];

export function spellings(stage: Stage): void {
  it.each([UUID, UUID.replaceAll('-', ''), 'user:507F1F77BCF86CD799439011:cart'])(
    'makes one lock of %s in any letter case',
    async (upper) => {
      const [ours, theirs] = await stage.pair();
      const [lower, mixed] = [upper.toLowerCase(), upper.replace('F', 'f')];
      for (const [held, ...others] of [
        [upper, lower, mixed],
        [lower, upper],
      ]) {
        const work = () => Promise.all(others.map((key) => isFree(theirs, key)));
        expect(await ours.withLock(held!, work)).not.toContain(true);
      }
    },
  );

  it('leaves the letter case of all other text alone', async () => {
    const locks = await stage.app();
    await locks.acquire([UUID, 'code:ABCDEF']);
    expect(await isFree(locks, [UUID.replace('wallet', 'Wallet'), 'code:abcdef'])).toBe(true);
  });

  it('shows one key as written, and takes that too for other programs', async () => {
    const locks = await stage.app();
    const held = await locks.acquire(UUID);
    expect([held.keys, held.fenceOf(UUID)]).toEqual([[UUID], held.fence]);
    const stored = [];
    for await (const { key } of locks.list()) stored.push(key);
    expect(stored.sort()).toEqual([UUID, UUID.toLowerCase()]);
  });

  it('has its holders take turns across the spellings, with rising fences', async () => {
    const apps = await stage.pair();
    const counter = new Counter();
    const fences: number[] = [];
    const work = ({ fence }: { fence: number }) => (fences.push(fence), counter.increment());
    await Promise.all(times(60, (call) => apps[call % 2]!.withLock(SPELLINGS[call % 3]!, work)));
    expect(counter.value).toBe(60);
    expectRising(fences);
  });

  it.each(SPELLINGS)('sees and frees a holder and a ticket of %s by any spelling', async (held) => {
    const [ours, theirs] = await stage.pair();
    for (const named of SPELLINGS) {
      for (const isDetached of [false, true]) {
        const handle = await ours.acquire(held);
        if (isDetached) await handle.detach(60_000);
        const listed = [];
        for await (const { key } of theirs.list(`${named}*`)) listed.push(key);
        expect(listed).toContain(held);
        expect(await theirs.inspect(named)).not.toBeNull();
        expect(await theirs.forceRelease(named)).toBe(true);
        expect(await isFree(theirs, SPELLINGS)).toBe(true);
        if (!isDetached) await failureOf(handle.release(), LockLostError);
      }
    }
  });

  it('lets another spelling enter a reentrant holder, and an operator find it', async () => {
    const locks = await stage.app();
    const work = async ({ fence }: { fence: number }) => {
      expect(await fenceFrom(locks, UUID)).toBe(fence);
      expect(await locks.inspect(UUID)).not.toBeNull();
    };
    await locks.withLock(UUID.toLowerCase(), work, { reentrant: true });
  });
}
