import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { LockBusyError, LockTicketError } from 'nestjs-with-lock';
import {
  failureOf,
  fenceFrom,
  isFree,
  latch,
  nextTurn,
  sleep,
  times,
} from '../../support/observe.js';
import type { App, Stage } from '../../support/stage.js';

const reserve = async (locks: App, keys: string | string[], time = 600_000) =>
  (await locks.acquire(keys)).detach(time);
const decline = () => Promise.reject('declined');

export function withTicket(stage: Stage): void {
  it('leaves the ticket good until its old end when the work throws, and uses it up otherwise', async () => {
    const [ours, theirs] = await stage.pair();
    const ticket = await reserve(ours, ['a', 'b']);
    await expect(theirs.withTicket(['b', 'a'], ticket, decline)).rejects.toBe('declined');
    expect(await ours.inspect('b')).toMatchObject({
      holder: 'detached',
      expiresIn: expect.closeTo(600_000, -5),
    });
    expect(await ours.withTicket(['a', 'b'], ticket, ({ keys }) => keys)).toEqual(['a', 'b']);
    expect(await isFree(theirs, ['a', 'b'])).toBe(true);
    await failureOf(theirs.withTicket(['a', 'b'], ticket, decline), LockTicketError);
  });

  it('frees the key when the work throws after that end', async () => {
    const locks = await stage.app();
    const ticket = await reserve(locks, 'key', 1000);
    await expect(locks.withTicket('key', ticket, () => sleep(1010).then(decline))).rejects.toBe(
      'declined',
    );
    expect(await isFree(locks, 'key')).toBe(true);
  });

  it('runs the work of one among several calls', async () => {
    const apps = await stage.pair();
    const ticket = await reserve(apps[0], 'key');
    const calls = times(4, (call) =>
      apps[call % 2]!.withTicket('key', ticket, () => nextTurn('sold')),
    );
    const outcomes = await Promise.all(calls.map((call) => call.catch(({ code }) => code)));
    expect(outcomes.map(String).sort()).toEqual([...times(3, () => 'LOCK_TICKET_GONE'), 'sold']);
  });

  it('has a call wait, or be busy, while another that may yet fail uses the ticket', async () => {
    const [ours, theirs] = await stage.pair();
    const ticket = await reserve(ours, ['a', 'b']);
    const [started, payment] = [latch(), latch()];
    const pay = () => (started.open(), payment.opened.then(decline));
    const first = ours.withTicket(['a', 'b'], ticket, pay);
    await started.opened;
    const second = theirs.withTicket(['a', 'b'], ticket, () => 'sold');
    // That is longer than a call waits for a ticket that was spent for good.
    await failureOf(theirs.withTicket(['a', 'b'], ticket, decline, { wait: 700 }), LockBusyError);
    payment.open();
    expect(await Promise.allSettled([first, second])).toMatchObject([
      { reason: 'declined' },
      { value: 'sold' },
    ]);
  });

  it('has a call wait for one of its own scope that uses the ticket, and for a scope that resumed it', async () => {
    const [ours, theirs] = await stage.pair();
    const ticket = await reserve(ours, 'key');
    let outside: Promise<unknown> | undefined;
    const scope = ours.scope(async () => {
      const started = latch();
      const first = ours.withTicket('key', ticket, () => (started.open(), sleep(20).then(decline)));
      await started.opened;
      const second = ours.withTicket('key', ticket, () => 'sold');
      outside = theirs.resume(ticket);
      await expect(first).rejects.toBe('declined');
      return Promise.reject(await second);
    });
    await expect(scope).rejects.toBe('sold');
    expect(await outside).not.toBeNull();
  });

  it('gives a 410, and does not use its wait, while a handle has spent the ticket', async () => {
    const locks = await stage.app({ wait: Infinity });
    const ticket = await reserve(locks, 'key');
    await locks.resume(ticket);
    await failureOf(locks.withTicket('key', ticket, decline), LockTicketError);
  });

  it('gives a 410 for a ticket that is expired, malformed or for other keys, and spends none', async () => {
    const locks = await stage.app();
    const [expired, other] = [await reserve(locks, 'key', 1), await reserve(locks, 'coupon')];
    await sleep(5);
    for (const ticket of [expired, other, other.slice(1), '', undefined, { length: 1 }]) {
      const error = await failureOf(
        locks.withTicket('key', ticket as string, decline),
        LockTicketError,
      );
      expect([error.getStatus(), error.keys]).toEqual([410, ['key']]);
      expect(error.detail).not.toContain(other.slice(1, 20));
    }
    expect(await locks.withTicket('coupon', other, () => 'used')).toBe('used');
  });

  it('lets inner calls enter, and gives the ticket back though one still waits', async () => {
    const locks = await stage.app();
    const ticket = await reserve(locks, 'key');
    let waiters: Promise<unknown> | undefined;
    const work = async ({ fence }: { fence: number }) => {
      expect(await fenceFrom(locks, 'key')).toBe(fence);
      waiters = Promise.all(times(2, () => locks.withLock('key', () => nextTurn())));
      return decline();
    };
    await expect(locks.withTicket('key', ticket, work, { reentrant: true })).rejects.toBe(
      'declined',
    );
    await waitFor(async () => (await locks.inspect('key'))?.holder === 'detached', 'the ticket');
    await locks.withTicket('key', ticket, () => undefined);
    await waiters;
  });
}
