import { withCallers, withStatus } from './load.js';
import type { Race } from './race.js';

const MEANWHILE = { callers: 1, calls: 20 };

/** Both sides have the lock. A holder reads, is frozen past its lease, wakes up and writes. */
export const frozenHolder: Race = {
  name: 'Frozen holder',
  remedy: 'the fence',
  expected: { 'earns while it is frozen': MEANWHILE.calls, 'of those, overwritten': 0 },

  async run({ name, service, freezer }) {
    const user = `${name}-sleeper`;
    const points = `/users/${user}/points`;
    await service.send('PUT', points, { balance: 0 });

    const stale = freezer.routes.send('POST', `${points}/earn`, { amount: 0 });
    await freezer.process.waitForOutput(new RegExp(`has read the balance of ${user}`));
    freezer.process.child.kill('SIGSTOP');
    const replies = await withCallers(MEANWHILE, () =>
      service.send('POST', `${points}/earn`, { amount: 1 }),
    ).finally(() => freezer.process.child.kill('SIGCONT'));
    await stale;

    const earned = withStatus(201, replies).length;
    const { balance } = (await service.send<{ balance: number }>('GET', points)).body;
    return { 'earns while it is frozen': earned, 'of those, overwritten': earned - balance };
  },
};
