// A process whose holders the tests freeze. It runs one app at a time, on the library that it is told.
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { RedisLockModuleOptions } from 'nestjs-with-lock';
import { LockError, RedisLockModule, RedisLockService } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import type { OrmName } from '../../support/orms/index.js';
import { ORMS } from '../../support/orms/index.js';
import type { Wallets } from '../../support/orms/orm.js';
import { Orm } from '../../support/orms/orm.js';
import type { PrismaWallets } from '../../support/orms/prisma.js';

export interface Deposit {
  readonly id: string;
  readonly pause: 'before the read' | 'before the write' | 'after the write';
  readonly transaction?: 'inside the lock' | 'around the lock' | 'as a list' | undefined;
}

export interface Receipt {
  readonly committed: boolean;
  /** The code of the lock error that the call ended with. */
  readonly failure: string | undefined;
  readonly aborted: boolean;
}

let app: INestApplicationContext;
let isFenced: boolean;
let goOn: () => void;
let results: Promise<Receipt[]>;

/** Adds 1, and never looks at its signal. */
async function deposit(
  { id, pause, transaction }: Deposit,
  wait: () => Promise<void>,
): Promise<Receipt> {
  const orm = app.get(Orm);
  let committed = false;
  let signal: AbortSignal | undefined;
  const addOne = async (wallets: Wallets) => {
    if (pause === 'before the read') await wait();
    const balance = await wallets.read(id);
    if (pause === 'before the write') await wait();
    await wallets.write(id, balance + 1);
    if (pause === 'after the write') await wait();
  };
  const locked = (work: () => Promise<unknown>) =>
    app
      .get(RedisLockService)
      .withLock(id, (lock) => (({ signal } = lock), work()), { fenced: isFenced });
  const noted = async (work: Promise<unknown>) => void (await work, (committed = true));
  const calls = {
    none: () => locked(() => noted(addOne(orm.wallets))),
    'inside the lock': () => locked(() => noted(orm.transaction(addOne))),
    'around the lock': () => noted(orm.transaction((wallets) => locked(() => addOne(wallets)))),
    'as a list': () => locked(() => noted(addOne(listOf(orm as PrismaWallets)))),
  };
  const failure = await calls[transaction ?? 'none']().then(
    () => undefined,
    (error: unknown) => (error instanceof LockError ? error.code : String(error)),
  );
  return { committed, failure, aborted: signal?.aborted === true };
}

function listOf({ wallets, prisma }: PrismaWallets): Wallets {
  const write = (id: string, balance: number) =>
    prisma.wallet.update({ where: { id }, data: { balance } });
  return { ...wallets, write: (id, balance) => prisma.$transaction([write(id, balance)]) };
}

const commands = {
  async open(
    name: OrmName,
    url: string,
    driver: 'plain' | 'fenced',
    options: RedisLockModuleOptions,
  ) {
    isFenced = driver === 'fenced';
    const wallets = (await ORMS[name]())(url, isFenced ? fenced(pg) : pg);
    app = await NestFactory.createApplicationContext(
      { module: class AppModule {}, imports: [RedisLockModule.forRoot(options), wallets] },
      { logger: false, abortOnError: false },
    );
  },

  /** Resolves once all have reached their pause. */
  async begin(deposits: Deposit[]) {
    const resumed = new Promise<void>((resolve) => (goOn = resolve));
    const calls: Promise<Receipt>[] = [];
    const pauses = deposits.map(
      (one) => new Promise<void>((paused) => calls.push(deposit(one, () => (paused(), resumed)))),
    );
    results = Promise.all(calls);
    await Promise.race([Promise.all(pauses), results]);
  },

  /** All go on in the same tick. */
  finish() {
    goOn();
    return results;
  },

  close: () => app.close(),
};

export type Commands = typeof commands;

process.on('message', ([name, ...args]: [keyof Commands, ...never[]]) => {
  (commands[name] as (...args: never[]) => Promise<unknown>)(...args).then(
    (result) => process.send!({ result }),
    (error: Error) => process.send!({ failure: error.stack }),
  );
});
console.log('ready');
