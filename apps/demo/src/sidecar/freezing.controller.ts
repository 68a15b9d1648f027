import { once } from 'node:events';
import { Body, Controller, Param, Post } from '@nestjs/common';
import { WithLock } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import type { Side } from '../races/race.js';
import { balanceOf, post } from './accounts.js';

const database = { connectionString: process.env.DATABASE_URL };

/** An earn under the lock, in which the demo can freeze the process. Only the driver differs. */
@Controller('freezing/:side')
export class FreezingController {
  private readonly pools = {
    without: new pg.Pool(database),
    with: new (fenced(pg).Pool)(database),
  };

  @Post('users/:userId/points/earn')
  @WithLock('balance:<userId>', { ttl: 1000 })
  async earn(
    @Param('side') side: Side['name'],
    @Param('userId') userId: string,
    @Body('amount') amount: number,
  ): Promise<object> {
    const balance = await balanceOf(this.pools[side], userId);
    const thawed = once(process, 'SIGCONT');
    console.log(`has read the balance of ${userId}`);
    await thawed;
    return post(this.pools[side], { userId, kind: 'earn', amount }, balance);
  }
}
