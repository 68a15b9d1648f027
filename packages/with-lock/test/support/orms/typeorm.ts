import { Inject, Injectable } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import type { EntityManager } from 'typeorm';
import { Column, DataSource, Entity, PrimaryColumn } from 'typeorm';
import type { Level, MysqlModule, Orm, OrmModule, Wallets } from './orm.js';
import { ormModule } from './orm.js';

@Entity('wallets')
class Wallet {
  @PrimaryColumn('text') id!: string;
  @Column('integer') balance!: number;
}

const walletsOn = (manager: EntityManager): Wallets => ({
  read: async (id) => (await manager.findOneByOrFail(Wallet, { id })).balance,
  write: (id, balance) => manager.update(Wallet, { id }, { balance }),
  savepoint: (work) => manager.transaction((inner) => work(walletsOn(inner))),
});

@Injectable()
export class TypeormWallets implements Orm {
  readonly wallets: Wallets;

  constructor(@Inject(DataSource) readonly dataSource: DataSource) {
    this.wallets = walletsOn(dataSource.manager);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    const body = (manager: EntityManager) => work(walletsOn(manager));
    return level ? this.dataSource.transaction(level, body) : this.dataSource.transaction(body);
  }

  reads(id: string) {
    const wallets = this.dataSource.getRepository(Wallet);
    return [
      wallets.findOneByOrFail({ id }).then(({ balance }) => balance),
      wallets
        .createQueryBuilder()
        .where({ id })
        .getOneOrFail()
        .then(({ balance }) => balance),
      wallets.sum('balance', { id }).then(Number),
    ];
  }

  readFromReplica(id: string) {
    const runner = this.dataSource.createQueryRunner('slave');
    return walletsOn(runner.manager)
      .read(id)
      .finally(() => runner.release());
  }
}

export const typeormModule: OrmModule = (url, driver, replicaUrl) => {
  const servers = replicaUrl
    ? { replication: { master: { url }, slaves: [{ url: replicaUrl }] } }
    : { url };
  return ormModule(TypeormWallets, {
    imports: [TypeOrmModule.forRoot({ type: 'postgres', driver, entities: [Wallet], ...servers })],
  });
};

export const onMysql: MysqlModule = async (url) =>
  ormModule(TypeormWallets, {
    imports: [TypeOrmModule.forRoot({ type: 'mariadb', url, entities: [Wallet] })],
  });
