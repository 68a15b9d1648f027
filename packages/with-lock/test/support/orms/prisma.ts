import type { Prisma } from '@app/prisma';
import { PrismaClient } from '@app/prisma';
import { Inject, Injectable } from '@nestjs/common';
import { PrismaPg } from '@prisma/adapter-pg';
import type pg from 'pg';
import type { Level, MysqlModule, Orm, OrmModule, Wallets } from './orm.js';
import { ormModule, partsOf } from './orm.js';

export class PrismaService extends PrismaClient {
  constructor(pool: pg.Pool, timeout?: number) {
    const adapter = new PrismaPg(pool, { disposeExternalPool: true });
    super({ adapter, transactionOptions: { timeout } });
  }
}

const LEVELS = {
  'READ COMMITTED': 'ReadCommitted',
  'REPEATABLE READ': 'RepeatableRead',
  SERIALIZABLE: 'Serializable',
} as const;

const walletsOn = (db: Prisma.TransactionClient): Wallets => ({
  read: async (id) => (await db.wallet.findUniqueOrThrow({ where: { id } })).balance,
  write: (id, balance) => db.wallet.update({ where: { id }, data: { balance } }),
  savepoint: (work) => db.$transaction((tx) => work(walletsOn(tx))),
});

@Injectable()
export class PrismaWallets implements Orm {
  readonly wallets: Wallets;

  constructor(@Inject(PrismaService) readonly prisma: PrismaService) {
    this.wallets = walletsOn(prisma);
  }

  transaction<T>(work: (wallets: Wallets) => Promise<T>, level?: Level): Promise<T> {
    const isolationLevel = level && LEVELS[level];
    return this.prisma.$transaction((tx) => work(walletsOn(tx)), { isolationLevel });
  }

  limited<T>(timeout: number, work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.prisma.$transaction((tx) => work(walletsOn(tx)), { timeout });
  }

  /** A client that has never connected would not end its pool. */
  onModuleInit() {
    return this.prisma.$connect();
  }

  onApplicationShutdown() {
    return this.prisma.$disconnect();
  }
}

export const prismaModule: OrmModule = (url, driver) =>
  ormModule(PrismaWallets, {
    providers: [
      {
        provide: PrismaService,
        useFactory: () => new PrismaService(new driver.Pool({ connectionString: url })),
      },
    ],
  });

/** A client that no module provides. */
export function openPrisma(pool: pg.Pool, timeout?: number) {
  const client = new PrismaService(pool, timeout);
  return { client, orm: new PrismaWallets(client) };
}

export const onMysql: MysqlModule = async (url) => {
  const { PrismaClient: MysqlClient } = await import('../../../../../libs/prisma/src/mysql.js');
  const { PrismaMariaDb } = await import('@prisma/adapter-mariadb');
  const { username: user, ...server } = partsOf(url);
  const useFactory = () =>
    new MysqlClient({ adapter: new PrismaMariaDb({ ...server, user }) }).$extends({});
  return ormModule(PrismaWallets, { providers: [{ provide: PrismaService, useFactory }] });
};
