import { countRepeats, withCallers, withStatus } from './load.js';
import type { Race } from './race.js';

const STOCK = 699;
const LOAD = { callers: 150, calls: 1000 };

export const flashSale: Race = {
  name: 'Flash sale',
  remedy: 'the lock',
  expected: {
    'orders accepted': STOCK,
    'told "sold out"': LOAD.calls - STOCK,
    [`units 1 to ${STOCK} sold`]: STOCK,
    'repeated units': 0,
  },

  async run({ name, service, writers }) {
    const sale = `/sales/${name}-sale`;
    const buyer = (caller: number): string => `${name}-buyer-${caller}`;
    await service.send('PUT', sale, { stock: STOCK, price: 1 });
    for (let caller = 0; caller < LOAD.callers; caller++) {
      await service.send('PUT', `/users/${buyer(caller)}/points`, { balance: LOAD.calls });
    }

    const replies = await withCallers(LOAD, (caller) =>
      writers.send<{ unit: number }>('POST', `${sale}/orders`, { userId: buyer(caller) }),
    );

    const units = withStatus(201, replies).map((reply) => reply.body.unit);
    const realUnits = new Set(units.filter((unit) => unit >= 1 && unit <= STOCK));
    return {
      'orders accepted': units.length,
      'told "sold out"': withStatus(410, replies).length,
      [`units 1 to ${STOCK} sold`]: realUnits.size,
      'repeated units': countRepeats(units),
    };
  },
};
