import { MikroOrmModule, type MikroOrmModuleSyncOptions } from '@mikro-orm/nestjs';
import { EntityManager, EntitySchema, type IsolationLevel } from '@mikro-orm/core';
import type { SqlEntityManager } from '@mikro-orm/postgresql';
import * as postgresql from '@mikro-orm/postgresql';
import { Inject, Injectable } from '@nestjs/common';
import type { Driver, Level, MysqlModule, Orm, OrmModule, Wallets } from './orm.js';
import { HAS_NEWEST_ORMS, ormModule } from './orm.js';

const DECORATORS = HAS_NEWEST_ORMS ? '@mikro-orm/decorators/legacy' : '@mikro-orm/core';
const { CreateRequestContext } = await import(DECORATORS);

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

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    const isolationLevel = level?.toLowerCase() as IsolationLevel | undefined;
    return this.em.transactional((em) => work(walletsOn(() => em)), { isolationLevel });
  }

  reads(id: string) {
    const em = this.em.fork() as SqlEntityManager;
    const query = em.createQueryBuilder(Wallet).where({ id });
    return [this.wallets.read(id), query.execute('get').then(({ balance }) => balance)];
  }

  async readFromReplica(id: string) {
    return (await this.em.fork().findOneOrFail(Wallet, id, { connectionType: 'read' })).balance;
  }

  independent<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.em.fork().transactional((em) => work(walletsOn(() => em)));
  }

  @CreateRequestContext()
  async outside<T>(work: () => Promise<T>): Promise<T> {
    return work();
  }
}

function moduleOf(options: MikroOrmModuleSyncOptions) {
  // The request context asks for an HTTP adapter's routes, and these apps have none.
  const orm = MikroOrmModule.forRoot({
    ...options,
    entities: [Wallet],
    registerRequestContext: false,
  });
  return ormModule(MikroOrmWallets, { imports: [orm] });
}

function optionsOfVersion6(driver: Driver) {
  class FencedDialect extends postgresql.PostgreSqlKnexDialect {
    _driver() {
      return driver;
    }
  }
  return { driverOptions: { client: FencedDialect } };
}

function optionsOfVersion7(driver: Driver) {
  return {
    driverOptions: { Client: driver.Client }, // MikroORM 7
  };
}

export const mikroOrmModule: OrmModule = (url, driver, replicaUrl) =>
  moduleOf({
    driver: postgresql.PostgreSqlDriver,
    clientUrl: url,
    replicas: replicaUrl ? [{ clientUrl: replicaUrl, port: Number(new URL(replicaUrl).port) }] : [],
    ...(HAS_NEWEST_ORMS ? optionsOfVersion7 : optionsOfVersion6)(driver),
  });

export const onMysql: MysqlModule = async (url) =>
  moduleOf({ driver: (await import('@mikro-orm/mysql')).MySqlDriver, clientUrl: url });
