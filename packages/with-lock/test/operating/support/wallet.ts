import { Injectable } from '@nestjs/common';
import { currentLock, WithLock } from 'nestjs-with-lock';

export interface Account {
  balance: number;
}

@Injectable()
export class Wallet {
  /** Loses updates unless the lock excludes. */
  @WithLock('balance:<userId>')
  async earn(userId: string, account: Account) {
    const balance = await Promise.resolve(account.balance);
    account.balance = balance + 1;
    return { userId, fence: currentLock().fence };
  }

  @WithLock('balance:<userId>', { reentrant: true })
  async during<T>(userId: string, work: (userId: string) => T) {
    return work(userId);
  }
}
