import { Inject, Injectable } from '@nestjs/common';
import { WithLock } from 'nestjs-with-lock';
import type { Wallets } from '../../support/orms/orm.js';
import { Orm } from '../../support/orms/orm.js';

/** A service as the README has it. It knows nothing of the transactions around it. */
@Injectable()
export class Teller {
  constructor(@Inject(Orm) private readonly orm: Orm) {}

  @WithLock('wallet:<id>')
  async deposit(wallets: Wallets, id: string, amount = 1): Promise<void> {
    await wallets.write(id, (await wallets.read(id)) + amount);
  }

  /** Each deposit is in a transaction of its caller's, which has more to do before it commits. */
  depositMany(id: string, count: number): Promise<unknown> {
    const caller = async () => {
      for (let done = 0; done < count / 4; done++)
        await this.orm.transaction((wallets) =>
          this.deposit(wallets, id).then(() => wallets.read(id)),
        );
    };
    return Promise.all(Array.from({ length: 4 }, caller));
  }

  /** In no transaction, so that the ORM is free to pick a connection for each read. */
  debitMany(id: string, count: number): Promise<unknown> {
    const debit = () => this.deposit(this.orm.wallets, id, -1);
    return Promise.all(Array.from({ length: count }, debit));
  }
}
