import { Body, Controller, GoneException, HttpException, Param, Post } from '@nestjs/common';
import { Pool, type PoolClient } from 'pg';
import { balanceOf, post } from './accounts.js';

/**
 * The points service's writes as they are often first written: read, decide and write in one
 * READ COMMITTED transaction, with no lock and no fence. They use the service's own tables.
 */
@Controller('unlocked')
export class UnlockedController {
  constructor(private readonly pool: Pool) {}

  @Post('users/:userId/points/earn')
  earn(@Param('userId') userId: string, @Body('amount') amount: number): Promise<object> {
    return this.inTransaction((db) => change(db, userId, 'earn', amount));
  }

  @Post('users/:userId/check-in')
  checkIn(@Param('userId') userId: string): Promise<object> {
    return this.inTransaction(async (db) => {
      const recent = await db.query(
        `select id from ledger_entries
         where user_id = $1 and kind = 'check-in' and created_at > now() - interval '2 s'`,
        [userId],
      );
      if (recent.rowCount) throw new HttpException('Too soon', 429);
      return change(db, userId, 'check-in', 1);
    });
  }

  /** Writes no row to `orders`, whose primary key would turn each repeated unit into a 500. */
  @Post('sales/:saleId/orders')
  order(@Param('saleId') saleId: string, @Body('userId') userId: string): Promise<object> {
    return this.inTransaction(async (db) => {
      const sale = (await db.query('select * from sales where sale_id = $1', [saleId])).rows[0];
      const stock = Number(sale.stock);
      const unit = Number(sale.sold) + 1;
      if (stock === 0) throw new GoneException('Sold out');
      await change(db, userId, 'order', -Number(sale.price));
      await db.query('update sales set stock = $2, sold = $3 where sale_id = $1', [
        saleId,
        stock - 1,
        unit,
      ]);
      return { unit };
    });
  }

  private async inTransaction(work: (db: PoolClient) => Promise<object>): Promise<object> {
    const client = await this.pool.connect();
    try {
      await client.query('begin');
      const answer = await work(client);
      await client.query('commit');
      return answer;
    } catch (error) {
      await client.query('rollback');
      throw error;
    } finally {
      client.release();
    }
  }
}

async function change(
  db: PoolClient,
  userId: string,
  kind: string,
  amount: number,
): Promise<object> {
  return post(db, { userId, kind, amount }, await balanceOf(db, userId));
}
