import { HttpStatus, Injectable } from '@nestjs/common';
import { WithLock } from 'nestjs-with-lock';
import type { EntryKind } from '../database/tables.js';
import { Refusal } from '../http/errors.js';
import { Writes } from '../writes/writes.js';
import { LedgerRepository } from './ledger.repository.js';
import type { Entry } from './points.dto.js';
import { type Change, decide } from './posting.js';

/** Undoing half of a transfer, or an order's payment but not the order, would make or lose points. */
const REVERSIBLE: readonly EntryKind[] = ['earn', 'spend', 'check-in', 'correction'];

@Injectable()
export class PointsService {
  constructor(
    private readonly ledger: LedgerRepository,
    private readonly writes: Writes,
  ) {}

  @WithLock('balance:<userId>')
  async post(userId: string, change: Change): Promise<Entry> {
    const balance = await this.ledger.balanceOf(userId);
    const posting = decide(userId, balance, change);
    return this.writes.commit((trx) => this.ledger.append(trx, posting));
  }

  @WithLock('balance:<userId>', { reentrant: true })
  async correct(userId: string, balance: number): Promise<Entry> {
    const amount = balance - (await this.ledger.balanceOf(userId));
    return this.post(userId, { kind: 'correction', amount });
  }

  @WithLock('balance:<userId>', { reentrant: true })
  async reverse(userId: string, id: number): Promise<Entry> {
    const entry = await this.ledger.findEntry(userId, id);
    if (!entry) {
      throw new Refusal('ENTRY_UNKNOWN', `${userId} has no entry ${id}`, HttpStatus.NOT_FOUND);
    }
    if (!REVERSIBLE.includes(entry.kind)) {
      throw new Refusal('NOT_REVERSIBLE', `An entry of kind ${entry.kind} cannot be reversed`);
    }
    if (entry.reversedBy !== null) {
      throw new Refusal('ALREADY_REVERSED', `Entry ${entry.reversedBy} has reversed entry ${id}`);
    }
    return this.post(userId, { kind: 'reversal', amount: -entry.amount, reverses: id });
  }
}
