// Transactions with no lock in them, in an app with the module or without it.
import { NestFactory } from '@nestjs/core';
import { Kysely, PostgresDialect } from 'kysely';
import { RedisLockModule } from 'nestjs-with-lock';
import pg from 'pg';
import { now } from '../clock.js';

export interface WalletsOrder {
  readonly databaseUrl: string;
  /** Without it, the app does not import the module. */
  readonly redis?: string;
}

export interface DepositsOrder {
  readonly callers: number;
  readonly seconds: number;
}

// The lightest of the ORMs, beside which the module's own cost shows most.
let db: Kysely<{ wallets: { id: number; balance: number } }>;

export async function openWallets({ databaseUrl, redis }: WalletsOrder): Promise<void> {
  const pool = new pg.Pool({ connectionString: databaseUrl });
  db = new Kysely({ dialect: new PostgresDialect({ pool }) });
  await NestFactory.createApplicationContext(
    {
      module: class Root {},
      imports: redis ? [RedisLockModule.forRoot({ redis })] : [],
      providers: [{ provide: Kysely, useValue: db }],
    },
    { logger: ['error', 'warn'] },
  );
}

/** Gives the transactions a second. */
export async function runDeposits({ callers, seconds }: DepositsOrder): Promise<number> {
  const startedAt = now();
  let done = 0;
  const caller = async (id: number): Promise<void> => {
    for (; now() < startedAt + seconds * 1000; done++) await deposit(id);
  };
  await Promise.all(Array.from({ length: callers }, (_, id) => caller(id)));
  return (done * 1000) / (now() - startedAt);
}

function deposit(id: number): Promise<unknown> {
  return db.transaction().execute(async (trx) => {
    const read = trx.selectFrom('wallets').select('balance').where('id', '=', id);
    const { balance } = await read.executeTakeFirstOrThrow();
    const next = { balance: balance + 1 };
    return trx.updateTable('wallets').set(next).where('id', '=', id).execute();
  });
}
