import { HttpStatus, Injectable } from '@nestjs/common';
import type { Selectable, Transaction } from 'kysely';
import { Database } from '../database/database.js';
import type { Tables } from '../database/tables.js';
import { Refusal } from '../http/errors.js';
import type { Offer, SoldUnit } from './sales.dto.js';

type Sale = Selectable<Tables['sales']>;

@Injectable()
export class SalesRepository {
  constructor(private readonly db: Database) {}

  async get(saleId: string): Promise<Sale> {
    const sale = await this.db
      .selectFrom('sales')
      .selectAll()
      .where('saleId', '=', saleId)
      .executeTakeFirst();
    if (sale) return sale;
    throw new Refusal('SALE_UNKNOWN', `There is no sale ${saleId}`, HttpStatus.NOT_FOUND);
  }

  put(trx: Transaction<Tables>, saleId: string, { stock, price }: Offer): Promise<Offer> {
    return trx
      .insertInto('sales')
      .values({ saleId, stock, price })
      .onConflict((conflict) => conflict.column('saleId').doUpdateSet({ stock, price }))
      .returning(['stock', 'price'])
      .executeTakeFirstOrThrow();
  }

  async sellUnit(
    trx: Transaction<Tables>,
    { saleId, stock, sold }: Sale,
    payment: { userId: string; entryId: number },
  ): Promise<SoldUnit> {
    const unit = sold + 1;
    await trx
      .updateTable('sales')
      .set({ stock: stock - 1, sold: unit })
      .where('saleId', '=', saleId)
      .execute();
    await trx
      .insertInto('orders')
      .values({ saleId, unit, ...payment })
      .execute();
    return { unit };
  }
}
