import { Body, Controller, GoneException, HttpException, Param, Post } from '@nestjs/common';
import { Pool } from 'pg';

/**
 * The points service's writes as they are often first written: read, decide and write in one
 * READ COMMITTED transaction, with no lock and no fence. They use the service's own tables.
 */
@Controller('unlocked')
export class UnlockedController {
  constructor(private readonly pool: Pool) {}

  @Post('users/:userId/points/earn')
  earn(@Param('userId') userId: string, @Body('amount') amount: number): Promise<object> {
    return this.inTransaction((query) => post(query, userId, 'earn', amount));
  }

  @Post('users/:userId/check-in')
  checkIn(@Param('userId') userId: string): Promise<object> {
    return this.inTransaction(async (query) => {
      const recent = await query(
        `select id from ledger_entries
         where user_id = $1 and kind = 'check-in' and created_at > now() - interval '2 s'`,
        userId,
      );
      if (recent) throw new HttpException('Too soon', 429);
      return post(query, userId, 'check-in', 1);
    });
  }

  /** Writes no row to `orders`, whose primary key would turn each repeated unit into a 500. */
  @Post('sales/:saleId/orders')
  order(@Param('saleId') saleId: string, @Body('userId') userId: string): Promise<object> {
    return this.inTransaction(async (query) => {
      const sale = await query('select * from sales where sale_id = $1', saleId);
      const stock = Number(sale?.stock);
      const unit = Number(sale?.sold) + 1;
      if (stock === 0) throw new GoneException('Sold out');
      await post(query, userId, 'order', -Number(sale?.price));
      await query(
        'update sales set stock = $2, sold = $3 where sale_id = $1',
        saleId,
        stock - 1,
        unit,
      );
      return { unit };
    });
  }

  private async inTransaction(work: (query: Query) => Promise<object>): Promise<object> {
    const client = await this.pool.connect();
    try {
      await client.query('begin');
      const answer = await work(
        async (text, ...values) => (await client.query(text, values)).rows[0],
      );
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

/** Runs a statement, and gives its first row. */
type Query = (text: string, ...values: unknown[]) => Promise<Record<string, string> | undefined>;

async function post(query: Query, userId: string, kind: string, amount: number): Promise<object> {
  const account = await query('select balance from accounts where user_id = $1', userId);
  const balanceAfter = Number(account?.balance) + amount;
  await query('update accounts set balance = $2 where user_id = $1', userId, balanceAfter);
  await query(
    'insert into ledger_entries (user_id, kind, amount, balance_after) values ($1, $2, $3, $4)',
    userId,
    kind,
    amount,
    balanceAfter,
  );
  return { amount, balanceAfter };
}
