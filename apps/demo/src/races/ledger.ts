import { atRate, countRepeats, withStatus } from './load.js';
import type { Race } from './race.js';

const LOAD = { perSecond: 200, calls: 400 };

interface Page {
  entries: { amount: number; balanceAfter: number }[];
}

export const ledger: Race = {
  name: 'Ledger',
  remedy: 'the lock',
  expected: {
    'earns of 1 point': LOAD.calls,
    'sum of the ledger': LOAD.calls,
    'final balance': LOAD.calls,
    'repeated balanceAfter': 0,
  },

  async run({ name, service, writers }) {
    const points = `/users/${name}-earner/points`;
    await service.send('PUT', points, { balance: 0 });

    const replies = await atRate(LOAD, () => writers.send('POST', `${points}/earn`, { amount: 1 }));

    const account = await service.send<{ balance: number }>('GET', points);
    const { entries } = (await service.send<Page>('GET', `${points}/ledger?limit=1000`)).body;
    return {
      'earns of 1 point': withStatus(201, replies).length,
      'sum of the ledger': entries.reduce((sum, entry) => sum + entry.amount, 0),
      'final balance': account.body.balance,
      'repeated balanceAfter': countRepeats(entries.map((entry) => entry.balanceAfter)),
    };
  },
};
