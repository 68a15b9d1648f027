import { setTimeout as sleep } from 'node:timers/promises';
import type { Reply } from '../fleet.js';
import { withStatus } from './load.js';
import type { Race } from './race.js';

const AT_ONCE = 20;
const PAUSE = 2000;

export const doubleSubmit: Race = {
  name: 'Double submit',
  remedy: 'the lock',
  expected: { 'check-ins accepted': 1, 'refused with 429': AT_ONCE, 'accepted after 2 s': 1 },

  async run({ name, service, writers }) {
    const user = `/users/${name}-visitor`;
    const checkIn = (): Promise<Reply> => writers.send('POST', `${user}/check-in`);
    await service.send('PUT', `${user}/points`, { balance: 0 });

    const replies = await Promise.all(Array.from({ length: AT_ONCE }, checkIn));
    replies.push(await checkIn());
    await sleep(PAUSE);

    return {
      'check-ins accepted': withStatus(201, replies).length,
      'refused with 429': withStatus(429, replies).length,
      'accepted after 2 s': withStatus(201, [await checkIn()]).length,
    };
  },
};
