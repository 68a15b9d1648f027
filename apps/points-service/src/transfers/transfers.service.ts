import { Injectable } from '@nestjs/common';
import { WithLock } from 'nestjs-with-lock';
import { LedgerRepository } from '../points/ledger.repository.js';
import { decide } from '../points/posting.js';
import { Writes } from '../writes/writes.js';
import type { Transfer, TransferEntries } from './transfers.dto.js';

@Injectable()
export class TransfersService {
  constructor(
    private readonly ledger: LedgerRepository,
    private readonly writes: Writes,
  ) {}

  @WithLock(['balance:<from>', 'balance:<to>'])
  async transfer({ from, to, amount }: Transfer): Promise<TransferEntries> {
    const sender = await this.ledger.balanceOf(from);
    const receiver = await this.ledger.balanceOf(to);
    const debit = decide(from, sender, { kind: 'transfer', amount: -amount, counterparty: to });
    const credit = decide(to, receiver, { kind: 'transfer', amount, counterparty: from });

    return this.writes.commit(async (trx) => ({
      from: await this.ledger.append(trx, debit),
      to: await this.ledger.append(trx, credit),
    }));
  }
}
