import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { Counter, expectRising, times } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';
import { expectWakeUps } from '../../support/wake-ups.js';

export function disturbances(stage: RedisStage): void {
  it.each([['SCRIPT FLUSH'], ['CLIENT KILL TYPE pubsub'], ['CLIENT KILL TYPE normal']])(
    'fails no call and loses no update under %s',
    async (command) => {
      const apps = await stage.pair();
      const counter = new Counter();
      const fences: number[] = [];
      let disturbing = true;
      const callers = times(12, async (caller) => {
        while (disturbing) {
          await apps[caller % 2]!.withLock(['key', `own:${caller}`], (lock) => {
            fences.push(lock.fenceOf('key'));
            return counter.increment();
          });
        }
      });
      const disturb = async () => {
        for (let round = 0; round < 5; round++) {
          const before = fences.length;
          await stage.onPrimaries(...(command.split(' ') as [string]));
          await waitFor(() => fences.length > before + 24, 'calls to go on');
        }
      };
      await Promise.all([disturb().finally(() => (disturbing = false)), ...callers]);
      expect(counter.value).toBe(fences.length);
      expectRising(fences);
    },
  );

  it('wakes the waiters of a client with a keyPrefix after it has reconnected', async () => {
    const apps = await Promise.all(times(2, () => stage.appWith({ keyPrefix: 'app:' })));
    for (const type of ['pubsub', 'normal'])
      await stage.onPrimaries('CLIENT', 'KILL', 'TYPE', type);
    await waitFor(async () => {
      const channels = await stage.onPrimaries('PUBSUB', 'CHANNELS', `app:${stage.prefix}*`);
      return channels.flat().length === 2;
    }, 'both apps to subscribe again');
    await expectWakeUps(apps[0]!, apps[1]!);
  });

  it('leaves nothing open that would keep the process alive after many reconnects', async () => {
    const child = await stage.process();
    for (let round = 0; round < 5; round++) {
      await stage.onPrimaries('CLIENT', 'KILL', 'TYPE', 'normal');
      await child.run('acquire', `key:${round}`, {});
      await child.run('release');
    }
    await stage.onPrimaries('CLIENT', 'KILL', 'TYPE', 'normal');
    expect(await child.close()).toBe(0);
  });
}
