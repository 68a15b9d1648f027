import { HttpStatus, Injectable } from '@nestjs/common';
import type { Selectable, Transaction } from 'kysely';
import { currentLock } from 'nestjs-with-lock';
import { Database } from '../database/database.js';
import type { Tables } from '../database/tables.js';
import { Refusal } from '../http/errors.js';
import { FenceRefusals } from '../writes/fence-refusals.js';
import type { Offer, SoldUnit } from './sales.dto.js';

type ClaimedSale = Selectable<Tables['sales']>;

/** Fences a sale in the way that `LedgerRepository` fences an account. */
@Injectable()
export class SalesRepository {
  constructor(
    private readonly db: Database,
    private readonly fenceRefusals: FenceRefusals,
  ) {}

  async offerOf(saleId: string): Promise<Offer> {
    const offer = await this.db
      .selectFrom('sales')
      .select(['stock', 'price'])
      .where('saleId', '=', saleId)
      .executeTakeFirst();
    if (!offer) {
      throw new Refusal('SALE_UNKNOWN', `There is no sale ${saleId}`, HttpStatus.NOT_FOUND);
    }
    return offer;
  }

  /** Depends on no earlier read, so the claim and the write are one statement. */
  async put(trx: Transaction<Tables>, saleId: string, { stock, price }: Offer): Promise<Offer> {
    const fence = currentLock().fenceOf(`sale:${saleId}`);
    const offer = await trx
      .insertInto('sales')
      .values({ saleId, stock, price, fence })
      .onConflict((conflict) =>
        conflict
          .column('saleId')
          .doUpdateSet({ stock, price, fence })
          .where('sales.fence', '<=', fence),
      )
      .returning(['stock', 'price'])
      .executeTakeFirst();
    if (!offer) throw this.fenceRefusals.report(`sale ${saleId}`);
    return offer;
  }

  async claim(saleId: string): Promise<ClaimedSale> {
    const fence = currentLock().fenceOf(`sale:${saleId}`);
    const sale = await this.db
      .updateTable('sales')
      .set({ fence })
      .where('saleId', '=', saleId)
      .where('fence', '<=', fence)
      .returningAll()
      .executeTakeFirst();
    if (sale) return sale;
    await this.offerOf(saleId); // Throws if the sale is unknown, which is no fault of the fence.
    throw this.fenceRefusals.report(`sale ${saleId}`);
  }

  async sellUnit(
    trx: Transaction<Tables>,
    { saleId, stock, sold, fence }: ClaimedSale,
    payment: { userId: string; entryId: number },
  ): Promise<SoldUnit> {
    const unit = sold + 1;
    const { numUpdatedRows } = await trx
      .updateTable('sales')
      .set({ stock: stock - 1, sold: unit })
      .where('saleId', '=', saleId)
      .where('fence', '=', fence)
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) throw this.fenceRefusals.report(`sale ${saleId}`);
    await trx
      .insertInto('orders')
      .values({ saleId, unit, ...payment })
      .execute();
    return { unit };
  }
}
