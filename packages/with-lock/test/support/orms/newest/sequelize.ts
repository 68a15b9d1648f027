import { Inject, Injectable } from '@nestjs/common';
import type { IsolationLevel, Model, ModelStatic } from '@sequelize/core';
import { DataTypes, Sequelize, TransactionNestMode } from '@sequelize/core';
import { MySqlDialect } from '@sequelize/mysql';
import { PostgresDialect } from '@sequelize/postgres';
import type { Level, MysqlModule, Orm, OrmModule, Wallets } from '../orm.js';
import { ormModule } from '../orm.js';

/** Sequelize 7 keeps its transaction in the async context, so no handle is passed. */
@Injectable()
export class SequelizeWallets implements Orm {
  private readonly model: ModelStatic<Model<{ id: string; balance: number }>>;
  readonly wallets: Wallets = {
    read: async (id) => (await this.model.findByPk(id))!.get().balance,
    write: (id, balance) => this.model.update({ balance }, { where: { id } }),
    savepoint: (work) => this.run({ nestMode: TransactionNestMode.savepoint }, work),
  };

  constructor(@Inject(Sequelize) readonly sequelize: Sequelize) {
    const columns = { id: { type: DataTypes.TEXT, primaryKey: true }, balance: DataTypes.INTEGER };
    this.model = sequelize.define('wallets', columns, { timestamps: false });
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    return this.run(level ? { isolationLevel: level as IsolationLevel } : {}, work);
  }

  independent<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.run({ nestMode: TransactionNestMode.separate }, work);
  }

  outside<T>(work: () => Promise<T>): Promise<T> {
    return this.independent(work);
  }

  reads(id: string) {
    return [this.wallets.read(id), this.run({ readOnly: true }, (wallets) => wallets.read(id))];
  }

  async readFromReplica(id: string) {
    return (await this.model.findByPk(id, { useMaster: false }))!.get().balance;
  }

  onApplicationShutdown() {
    return this.sequelize.close();
  }

  private run<T>(options: object, work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.sequelize.transaction(options, () => work(this.wallets));
  }
}

const moduleOf = (options: ConstructorParameters<typeof Sequelize>[0]) =>
  ormModule(SequelizeWallets, {
    providers: [{ provide: Sequelize, useFactory: () => new Sequelize(options) }],
  });

export const sequelizeModule: OrmModule = (url, driver, replicaUrl) =>
  moduleOf({
    dialect: PostgresDialect,
    pgModule: driver, // Sequelize 7
    ...(replicaUrl ? { replication: { write: url, read: [replicaUrl] } } : { url }),
  });

export const onMysql: MysqlModule = async (url) => moduleOf({ dialect: MySqlDialect, url });
