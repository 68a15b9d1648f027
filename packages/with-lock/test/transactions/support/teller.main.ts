// A second process for the suite of the ORMs. Each message has it make deposits through one of them.
import { NestFactory } from '@nestjs/core';
import { RedisLockModule } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';
import type { OrmName } from '../../support/orms/index.js';
import { ORMS } from '../../support/orms/index.js';
import { Teller } from './teller.js';

const { REDIS_URL = '', DATABASE_URL = '' } = process.env;

interface Order {
  readonly name: OrmName;
  readonly job: 'deposits' | 'debits';
  readonly replicaUrl?: string;
  readonly isFenced?: boolean;
}

process.on('message', (order: Order) => void serve(order));
console.log('ready');

async function serve({ name, job, replicaUrl, isFenced }: Order) {
  const imports = [
    RedisLockModule.forRoot({ redis: REDIS_URL, wait: '1m' }),
    (await ORMS[name]())(DATABASE_URL, isFenced ? fenced(pg) : pg, replicaUrl),
  ];
  const root = { module: class Root {}, imports, providers: [Teller] };
  const app = await NestFactory.createApplicationContext(root, { logger: ['error'] });
  process.send!('booted');
  const teller = app.get(Teller);
  await (job === 'deposits' ? teller.depositMany('w', 40) : teller.debitMany('w', 200));
  await app.close();
  process.send!('done');
}
