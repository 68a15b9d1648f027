import { Inject, Injectable } from '@nestjs/common';
import { SequelizeModule } from '@nestjs/sequelize';
import type { Model, ModelStatic, Transaction } from 'sequelize';
import { DataType, Sequelize } from 'sequelize-typescript';
import type { Level, MysqlModule, Orm, OrmModule, Wallets } from './orm.js';
import { ormModule, partsOf } from './orm.js';

type Wallet = ModelStatic<Model<{ id: string; balance: number }>>;

const walletsOn = (Wallet: Wallet, transaction?: Transaction): Wallets => ({
  read: async (id) => (await Wallet.findByPk(id, { transaction }))!.get().balance,
  write: (id, balance) => Wallet.update({ balance }, { where: { id }, transaction }),
  savepoint: (work) =>
    Wallet.sequelize!.transaction({ transaction }, (inner) => work(walletsOn(Wallet, inner))),
});

@Injectable()
export class SequelizeWallets implements Orm {
  readonly wallets: Wallets;
  /** A model belongs to one instance, so a class could not serve two apps at once. */
  private readonly model: Wallet;

  constructor(@Inject(Sequelize) readonly sequelize: Sequelize) {
    const columns = { id: { type: DataType.TEXT, primaryKey: true }, balance: DataType.INTEGER };
    this.model = sequelize.define('wallets', columns, { timestamps: false });
    this.wallets = walletsOn(this.model);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    const body = (transaction: Transaction) => work(walletsOn(this.model, transaction));
    return level
      ? this.sequelize.transaction({ isolationLevel: level as Transaction.ISOLATION_LEVELS }, body)
      : this.sequelize.transaction(body);
  }

  reads(id: string) {
    const read = (transaction?: Transaction) => walletsOn(this.model, transaction).read(id);
    return [
      read(),
      this.model.sum('balance', { where: { id } }),
      this.sequelize.transaction({ readOnly: true }, read),
    ];
  }

  async readFromReplica(id: string) {
    return (await this.model.findByPk(id, { useMaster: false }))!.get().balance;
  }
}

export const sequelizeModule: OrmModule = (url, driver, replicaUrl) =>
  ormModule(SequelizeWallets, {
    imports: [
      SequelizeModule.forRoot({
        dialect: 'postgres',
        uri: url,
        dialectModule: driver,
        logging: false,
        ...(replicaUrl && { replication: { write: partsOf(url), read: [partsOf(replicaUrl)] } }),
      }),
    ],
  });

export const onMysql: MysqlModule = async (url) =>
  ormModule(SequelizeWallets, {
    imports: [SequelizeModule.forRoot({ dialect: 'mysql', uri: url, logging: false })],
  });
