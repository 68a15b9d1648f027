// A second process for the suite of the ORMs. Each message has it make deposits through one of them.
import { NestFactory } from '@nestjs/core';
import { RedisLockModule } from 'nestjs-with-lock';
import pg from 'pg';
import type { OrmName } from '../../support/orms/index.js';
import { ORMS } from '../../support/orms/index.js';
import { Teller } from './teller.js';

const { REDIS_URL = '', DATABASE_URL = '' } = process.env;

process.on('message', (name: OrmName) => void serve(name));
console.log('ready');

async function serve(name: OrmName) {
  const imports = [
    RedisLockModule.forRoot({ redis: REDIS_URL }),
    (await ORMS[name]())(DATABASE_URL, pg),
  ];
  const root = { module: class Root {}, imports, providers: [Teller] };
  const app = await NestFactory.createApplicationContext(root, { logger: ['error'] });
  process.send!('booted');
  await app.get(Teller).depositMany('w', 40);
  await app.close();
  process.send!('done');
}
