import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { abortOf, expectRising, isFree, queued } from '../support/observe.js';
import type { MixedStage } from './mixed-stage.js';

export function leaders(stage: MixedStage): void {
  it('has one leader, as the lead passes from each version to the other', async () => {
    const locks = await stage.app();
    const fences = [await stage.released.run('lead', 'key')];
    const leader = locks.lead('key', ({ fence, signal }) => {
      fences.push(fence);
      return abortOf(signal);
    });
    await queued(locks, 'key');
    expect(leader.leading).toBe(false);
    await stage.released.run('stopLeading');
    await waitFor(() => leader.leading, "today's to lead");

    const nextTerm = stage.released.run('lead', 'key');
    await queued(locks, 'key');
    await leader.stop();
    fences.push(await nextTerm);
    expect(fences).toHaveLength(3);
    expectRising(fences);
  });
}

export function tickets(stage: MixedStage): void {
  it("has each version resume the other's ticket, once and with a higher fence", async () => {
    const locks = await stage.app();
    const fence = await stage.released.run('acquire', 'key', {});
    const theirs = await stage.released.run('detach');
    expect(await isFree(locks, 'key')).toBe(false);
    const resumed = (await locks.resume(theirs))!;
    const fences = [fence, resumed.fence];
    expect(await stage.released.run('resume', theirs)).toBeNull();

    const ours = await resumed.detach(60_000);
    expect(await stage.released.run('inspect', 'key')).toMatchObject({ holder: 'detached' });
    expectRising([...fences, (await stage.released.run('resume', ours))!]);
    expect(await locks.resume(ours)).toBeNull();
  });

  it('keeps the released version out of a detached key, and of the resumed one', async () => {
    const [first, second] = await stage.pair();
    const held = await first.acquire('key');
    const { fence } = held;
    const ticket = await held.detach(60_000);
    await first.close();
    expect(await stage.released.run('isFree', 'key')).toBe(false);

    const waiter = stage.released.run('fenceFrom', 'key');
    await queued(second, 'key');
    const resumed = (await second.resume(ticket))!;
    expect(await stage.released.run('isFree', 'key')).toBe(false);
    await resumed.release();
    expectRising([fence, resumed.fence, await waiter]);
  });

  it('voids the ticket of a key that the released version has freed and taken', async () => {
    const locks = await stage.app();
    const ticket = await (await locks.acquire('key')).detach(60_000);
    expect(await stage.released.run('forceRelease', 'key')).toBe(true);
    await stage.released.run('acquire', 'key', { wait: 0 });
    expect(await locks.resume(ticket)).toBeNull();
    // This would reject if the ticket had touched its lease.
    await stage.released.run('release');
  });
}
