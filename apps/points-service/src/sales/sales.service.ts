import { HttpStatus, Injectable } from '@nestjs/common';
import { WithLock } from 'nestjs-with-lock';
import { Refusal } from '../http/errors.js';
import { LedgerRepository } from '../points/ledger.repository.js';
import { decide } from '../points/posting.js';
import { Writes } from '../writes/writes.js';
import type { Offer, SoldUnit } from './sales.dto.js';
import { SalesRepository } from './sales.repository.js';

@Injectable()
export class SalesService {
  constructor(
    private readonly sales: SalesRepository,
    private readonly ledger: LedgerRepository,
    private readonly writes: Writes,
  ) {}

  @WithLock('sale:<saleId>')
  async offer(saleId: string, offer: Offer): Promise<Offer> {
    return this.writes.commit((trx) => this.sales.put(trx, saleId, offer));
  }

  @WithLock((saleId: string, userId: string) => [`sale:${saleId}`, `balance:${userId}`])
  async order(saleId: string, userId: string): Promise<SoldUnit> {
    const sale = await this.sales.get(saleId);
    if (sale.stock === 0) throw new Refusal('SOLD_OUT', `${saleId} is sold out`, HttpStatus.GONE);
    const balance = await this.ledger.balanceOf(userId);
    const payment = decide(userId, balance, { kind: 'order', amount: -sale.price });

    return this.writes.commit(async (trx) => {
      const entry = await this.ledger.append(trx, payment);
      return this.sales.sellUnit(trx, sale, { userId, entryId: entry.id });
    });
  }
}
