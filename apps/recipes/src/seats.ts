import { ConflictException } from '@nestjs/common';
import type { RedisLockService } from 'nestjs-with-lock';

export interface SeatSales {
  isSold(seat: string): Promise<boolean>;
  /** Charges the user, and inserts a row whose primary key is the seat. */
  sell(seat: string, userId: string): Promise<void>;
}

export class Seats {
  constructor(
    private readonly locks: RedisLockService,
    private readonly sales: SeatSales,
  ) {}

  async reserve(seat: string): Promise<string> {
    await using handle = await this.locks.tryAcquire(`seat:${seat}`);
    if (!handle || (await this.sales.isSold(seat))) throw new ConflictException('It is taken');
    return await handle.detach('10m');
  }

  async buy(seat: string, ticket: string, userId: string): Promise<void> {
    await this.locks.withTicket(`seat:${seat}`, ticket, () => this.sales.sell(seat, userId));
  }
}
