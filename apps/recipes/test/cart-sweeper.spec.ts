import { waitFor } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { ScheduleModule } from '@nestjs/schedule';
import { Carts, CartSweeper } from '../src/cart-sweeper.js';
import { Apps, times } from './support/apps.js';

const apps = new Apps();

it('one of three replicas sweeps each second, and the others go on when it shuts down', async () => {
  const sweeps: { replica: number; at: number }[] = [];
  const startedAt = Date.now();
  const replicas = await times(3, (replica) => {
    const carts = { removeAbandoned: async () => void sweeps.push({ replica, at: Date.now() }) };
    const providers = [CartSweeper, { provide: Carts, useValue: carts }];
    return apps.boot({ imports: [ScheduleModule.forRoot()], providers });
  });
  await waitFor(() => sweeps.length >= 2, 'two sweeps');
  await replicas[sweeps.at(-1)!.replica]!.close();
  const before = sweeps.length;
  await waitFor(() => sweeps.length >= before + 3, 'three more sweeps');
  const ticks = Math.floor(sweeps.at(-1)!.at / 1000) - Math.floor(startedAt / 1000);
  expect(sweeps.length).toBeLessThanOrEqual(ticks);
});
