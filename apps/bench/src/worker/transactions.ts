// A process that runs transactions with no lock in them, in an app with the module or without it.
import { NestFactory } from '@nestjs/core';
import { Kysely, PostgresDialect } from 'kysely';
import { RedisLockModule } from 'nestjs-with-lock';
import pg from 'pg';
import { now } from '../clock.js';

export interface Round {
  readonly callers: number;
  readonly seconds: number;
}

const [databaseUrl, redis] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: databaseUrl });
// The lightest of the ORMs, beside which the module's own cost shows most.
const db = new Kysely<{ wallets: { id: number; balance: number } }>({
  dialect: new PostgresDialect({ pool }),
});
const app = await NestFactory.createApplicationContext(
  {
    module: class Root {},
    imports: redis ? [RedisLockModule.forRoot({ redis })] : [],
    providers: [{ provide: Kysely, useValue: db }],
  },
  { logger: ['error', 'warn'] },
);

function deposit(id: number): Promise<unknown> {
  return db.transaction().execute(async (trx) => {
    const read = trx.selectFrom('wallets').select('balance').where('id', '=', id);
    const { balance } = await read.executeTakeFirstOrThrow();
    const next = { balance: balance + 1 };
    return trx.updateTable('wallets').set(next).where('id', '=', id).execute();
  });
}

/** Gives the transactions a second. */
async function run({ callers, seconds }: Round): Promise<number> {
  const startedAt = now();
  let done = 0;
  const caller = async (id: number): Promise<void> => {
    for (; now() < startedAt + seconds * 1000; done++) await deposit(id);
  };
  await Promise.all(Array.from({ length: callers }, (_, id) => caller(id)));
  return (done * 1000) / (now() - startedAt);
}

process.on('message', (round: Round) => void run(round).then((rate) => process.send?.(rate)));
process.once('disconnect', () => void Promise.all([app.close(), db.destroy()]));
process.send?.(0);
