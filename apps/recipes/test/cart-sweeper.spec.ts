import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { ScheduleModule } from '@nestjs/schedule';
import { Carts, CartSweeper } from '../src/cart-sweeper.js';
import { Apps, times } from './support/apps.js';

const apps = new Apps();

it('one of three replicas sweeps, and another goes on when it shuts down', async () => {
  const sweeps: number[] = [];
  const replicas = await times(3, (replica) => {
    const carts = { removeAbandoned: async () => void sweeps.push(replica) };
    const providers = [CartSweeper, { provide: Carts, useValue: carts }];
    return apps.boot({ imports: [ScheduleModule.forRoot()], providers });
  });
  await waitFor(() => sweeps.length >= 3, 'three periods');
  const [first] = sweeps;
  expect(new Set(sweeps).size).toBe(1);
  await replicas[first!]!.close();
  sweeps.length = 0;
  await waitFor(() => sweeps.length >= 2, 'two more periods');
  expect(new Set([...sweeps, first]).size).toBe(2);
});
