import { MikroOrmModule } from '@mikro-orm/nestjs';
import {
  CreateRequestContext,
  EntityManager,
  EntitySchema,
  PostgreSqlDriver,
  PostgreSqlKnexDialect,
} from '@mikro-orm/postgresql';
import { Inject, Injectable } from '@nestjs/common';
import type { Orm, OrmModule, Wallets } from './orm.js';
import { ormModule } from './orm.js';

const Wallet = new EntitySchema<{ id: string; balance: number }>({
  name: 'Wallet',
  tableName: 'wallets',
  properties: { id: { type: 'text', primary: true }, balance: { type: 'integer' } },
});

/** Neither method goes through the identity map, which would answer without the database. */
const walletsOn = (em: () => EntityManager): Wallets => ({
  read: async (id) => (await em().findOneOrFail(Wallet, id, { disableIdentityMap: true })).balance,
  write: (id, balance) => em().nativeUpdate(Wallet, id, { balance }),
  savepoint: (work) => em().transactional((inner) => work(walletsOn(() => inner))),
});

@Injectable()
export class MikroOrmWallets implements Orm {
  readonly wallets = walletsOn(() => this.em.fork());

  constructor(@Inject(EntityManager) readonly em: EntityManager) {}

  transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.em.transactional((em) => work(walletsOn(() => em)));
  }

  independent<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.em.fork().transactional((em) => work(walletsOn(() => em)));
  }

  @CreateRequestContext()
  async outside<T>(work: () => Promise<T>): Promise<T> {
    return work();
  }
}

export const mikroOrmModule: OrmModule = (url, driver) =>
  ormModule(MikroOrmWallets, {
    imports: [
      MikroOrmModule.forRoot({
        driver: PostgreSqlDriver,
        clientUrl: url,
        entities: [Wallet],
        // It asks for an HTTP adapter's routes, and these apps have none.
        registerRequestContext: false,
        driverOptions: {
          client: class extends PostgreSqlKnexDialect {
            _driver() {
              return driver;
            }
          },
        },
      }),
    ],
  });
