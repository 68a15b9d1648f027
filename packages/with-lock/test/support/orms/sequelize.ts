import { Inject, Injectable } from '@nestjs/common';
import { SequelizeModule } from '@nestjs/sequelize';
import type { Model, ModelStatic, Transaction } from 'sequelize';
import { DataType, Sequelize } from 'sequelize-typescript';
import type { Orm, OrmModule, Wallets } from './orm.js';
import { ormModule } from './orm.js';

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

  transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.sequelize.transaction((transaction) => work(walletsOn(this.model, transaction)));
  }
}

export const sequelizeModule: OrmModule = (url, driver) =>
  ormModule(SequelizeWallets, {
    imports: [
      SequelizeModule.forRoot({
        dialect: 'postgres',
        uri: url,
        dialectModule: driver,
        logging: false,
      }),
    ],
  });
