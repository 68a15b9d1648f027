import { Global, Module } from '@nestjs/common';
import { Settings } from '../settings/settings.js';
import { Database } from './database.js';
import { GuardedPool } from './guarded-pool.js';
import { migrate } from './migrate.js';

async function openDatabase(settings: Settings): Promise<Database> {
  await migrate(settings);
  return new Database(new GuardedPool(settings));
}

@Global()
@Module({
  providers: [{ provide: Database, inject: [Settings], useFactory: openDatabase }],
  exports: [Database],
})
export class DatabaseModule {}
