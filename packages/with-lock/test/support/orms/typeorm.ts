import { Inject, Injectable } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import type { EntityManager } from 'typeorm';
import { Column, DataSource, Entity, PrimaryColumn } from 'typeorm';
import type { Orm, OrmModule, Wallets } from './orm.js';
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

  transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.dataSource.transaction((manager) => work(walletsOn(manager)));
  }
}

export const typeormModule: OrmModule = (url, driver) =>
  ormModule(TypeormWallets, {
    imports: [TypeOrmModule.forRoot({ type: 'postgres', url, driver, entities: [Wallet] })],
  });
