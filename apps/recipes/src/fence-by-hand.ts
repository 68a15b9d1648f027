import { ConflictException } from '@nestjs/common';
import { currentLock, WithLock } from 'nestjs-with-lock';
import type { Repository } from 'typeorm';
import { Column, Entity, LessThanOrEqual, PrimaryColumn } from 'typeorm';

@Entity('wallets')
export class Wallet {
  @PrimaryColumn('varchar') id!: string;
  @Column('integer') balance!: number;
  @Column('bigint', { default: 0 }) fence!: string;
}

/** The app's rule: gives the new balance. It may take time, or ask another service. */
export type Decide = (balance: number) => Promise<number>;

/** For a database that has no fenced driver. */
export class Wallets {
  constructor(private readonly wallets: Repository<Wallet>) {}

  @WithLock('wallet:<id>', { onLost: 'return' })
  async change(id: string, decide: Decide): Promise<void> {
    const fence = String(currentLock().fence);
    await this.wallets.update({ id, fence: LessThanOrEqual(fence) }, { fence });
    const { balance } = await this.wallets.findOneByOrFail({ id });
    const next = { balance: await decide(balance) };
    const { affected } = await this.wallets.update({ id, fence }, next);
    if (affected === 0) throw new ConflictException('The lock has passed on. Nothing changed');
  }
}
