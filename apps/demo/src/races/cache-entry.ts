import { withCallers } from './load.js';
import type { Race } from './race.js';

const LOAD = { callers: 120, calls: 500 };

export const cacheEntry: Race = {
  name: 'Cache entry',
  remedy: 'the lock',
  expected: { 'read their own value': LOAD.calls, "read another's, or none": 0 },

  async run({ cache }) {
    const ownValue = await withCallers(LOAD, async (_caller, index) => {
      const value = `value-${index}`;
      const reply = await cache.send<{ value: string | null }>('POST', '/cache/entry', { value });
      return reply.body.value === value;
    });

    const right = ownValue.filter(Boolean).length;
    return { 'read their own value': right, "read another's, or none": LOAD.calls - right };
  },
};
