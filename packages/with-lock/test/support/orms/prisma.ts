import type { Prisma } from '@app/prisma';
import { PrismaClient } from '@app/prisma';
import { Inject, Injectable } from '@nestjs/common';
import { PrismaPg } from '@prisma/adapter-pg';
import type pg from 'pg';
import type { Orm, OrmModule, Wallets } from './orm.js';
import { ormModule } from './orm.js';

export class PrismaService extends PrismaClient {
  constructor(pool: pg.Pool) {
    super({ adapter: new PrismaPg(pool, { disposeExternalPool: true }) });
  }
}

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

  transaction<T>(work: (wallets: Wallets) => Promise<T>): Promise<T> {
    return this.prisma.$transaction((tx) => work(walletsOn(tx)));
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
