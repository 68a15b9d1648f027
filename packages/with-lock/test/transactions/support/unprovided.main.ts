// A process whose ORM clients are no providers of the app that has the lock's module. Its classes
// start out unwrapped, which those of a test file do only once.
import { createRequire } from 'node:module';
import { NestFactory } from '@nestjs/core';
import { RedisLockService } from 'nestjs-with-lock';
import { RedisLockTestingModule } from 'nestjs-with-lock/testing';
import pg from 'pg';
import { isBootReport } from '../../support/log-lines.js';
import { ORM_NAMES, ORMS } from '../../support/orms/index.js';
import { Orm } from '../../support/orms/orm.js';

const { DATABASE_URL = '', REPLICA_URL } = process.env;
const load = createRequire(import.meta.url);
const lines: string[] = [];
const write = (line: unknown) => void lines.push(String(line));
const logger = {
  log: (line: string) => isBootReport(line) && write(line),
  warn: write,
  error: write,
};
const start = (metadata: object) =>
  NestFactory.createApplicationContext({ module: class Root {}, ...metadata }, { logger });

const orms: Record<string, Pick<Orm, 'transaction'> & Partial<Orm>> = {};
for (const name of ORM_NAMES.filter((one) => one !== 'pg'))
  orms[name] = (
    await start({ imports: [(await ORMS[name]())(DATABASE_URL, pg, REPLICA_URL)] })
  ).get(Orm);

// A CommonJS app would have required it. Version 7 has one build, so the client above is of that too.
load('@mikro-orm/postgresql');

/** As a CommonJS app would make them. */
class Private {
  readonly #pool = new pg.Pool({ connectionString: DATABASE_URL });
  readonly #drizzle = load('drizzle-orm/node-postgres').drizzle({ client: this.#pool });
  readonly #kysely = new (load('kysely').Kysely)({
    dialect: new (load('kysely').PostgresDialect)({ pool: this.#pool }),
  });

  constructor() {
    orms['required Drizzle'] = { transaction: (work) => this.#drizzle.transaction(work) };
    orms['required kysely'] = { transaction: (work) => this.#kysely.transaction().execute(work) };
  }
}

async function those(passes: (orm: (typeof orms)[string]) => Promise<boolean>) {
  const names = [];
  for (const [name, orm] of Object.entries(orms)) if (await passes(orm)) names.push(name);
  return names;
}

async function observe(locks: RedisLockService) {
  const outlastsCall = () =>
    locks.withLock('key', () => undefined).then(() => locks.inspect('key'));
  const readsPrimary = async ({ reads, wallets }: Partial<Orm>) =>
    reads !== undefined && (await locks.withLock('key', () => wallets!.read('w'))) === 0;
  return {
    readPrimary: await those(readsPrimary),
    keepLocks: await those(async (orm) => (await orm.transaction(outlastsCall)) !== null),
    lines: lines.splice(0),
  };
}

const bindAll = (locks: RedisLockService) =>
  Object.values(orms)
    .flatMap(Object.values)
    .forEach((value) => locks.bind(value));

const off = await start({
  imports: [RedisLockTestingModule.forRoot({ transactions: false })],
  providers: [{ provide: 'wallets', useValue: orms.TypeORM }],
});
const switchedOff = await observe(off.get(RedisLockService));
bindAll(off.get(RedisLockService));
const { keepLocks: boundThoughOff } = await observe(off.get(RedisLockService));

const locks = (await start({ imports: [RedisLockTestingModule], providers: [Private] })).get(
  RedisLockService,
);
const byThemselves = await observe(locks);
bindAll(locks);
const bound = await observe(locks);

const prisma = orms.Prisma as Orm;
const debit = () =>
  prisma.transaction((wallets) =>
    locks.withLock('w', async () => wallets.write('w', (await wallets.read('w')) - 1)),
  );
await Promise.all(
  Array.from({ length: 4 }, async () => {
    for (let done = 0; done < 30; done++) await debit();
  }),
);
process.send!({ switchedOff, boundThoughOff, byThemselves, bound });
