// A service with one route for each way to open a transaction around a locked method.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Controller,
  Inject,
  Injectable,
  Module,
  type NestInterceptor,
  Post,
  UseInterceptors,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { RedisLockModule, RedisLockService, WithLock } from 'nestjs-with-lock';
import { defer, lastValueFrom } from 'rxjs';
import { DataSource, type EntityManager } from 'typeorm';
import { addOne } from './wallet.js';

// On Node 20, CommonJS packages can require Nest 12 only once it has loaded.
const { clsTransactional, providing, typeormTransactional } = await import('./libraries.js');

const { SETUP, REDIS_URL = '', DATABASE_URL: url } = process.env;
const dataSource = await new DataSource({ type: 'postgres', url }).initialize();
const library = {
  cls: () => clsTransactional(dataSource),
  typeorm: () => typeormTransactional(dataSource, 'CLS_HOOKED'),
  bundled: () => ({
    ...typeormTransactional(dataSource, 'ASYNC_LOCAL_STORAGE'),
    imports: [providing(dataSource)],
  }),
}[SETUP as 'cls']();

const inTransaction: NestInterceptor = {
  intercept: (_host, next) => defer(() => library.transaction(() => lastValueFrom(next.handle()))),
};

@Injectable()
class Wallets {
  @WithLock('wallet')
  async credit(manager = library.manager()) {
    await addOne(manager);
  }
}

@Controller()
class Bank {
  constructor(
    @Inject(Wallets) private readonly wallets: Wallets,
    @Inject(RedisLockService) private readonly locks: RedisLockService,
  ) {}

  @Post('caller')
  @library.Transactional
  async caller() {
    await this.pay();
  }

  @Post('interceptor')
  @UseInterceptors(inTransaction)
  @WithLock('wallet')
  async intercepted() {
    await addOne(library.manager());
  }

  @Post('hand')
  async byHand() {
    const runner = dataSource.createQueryRunner();
    await this.locks.scope(async () => {
      await runner.startTransaction();
      await this.pay(runner.manager);
      await runner.commitTransaction();
    });
    await runner.release();
  }

  /** Goes on for a moment after the call, as a caller with more to write would. */
  private async pay(manager?: EntityManager) {
    await this.wallets.credit(manager);
    await sleep(2);
  }
}

@Module({
  imports: [RedisLockModule.forRoot({ redis: REDIS_URL, wait: 25_000 }), ...library.imports],
  controllers: [Bank],
  providers: [Wallets],
})
class BankModule {}

const app = await NestFactory.create(BankModule, { logger: ['error'] });
await app.listen(0, '127.0.0.1');
console.log(`listening on ${await app.getUrl()}`);
