import assert from 'node:assert/strict';
import { type DynamicModule, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Counter } from './counter.js';

const CALLS_PER_APP = 10;

@Module({})
class AppModule {}

/** Two apps share a count, and only the store behind `locks` keeps them from losing updates. */
export async function assertTwoAppsTakeTurns(locks: () => DynamicModule): Promise<void> {
  const counts = new Map<string, number>();
  const boot = () =>
    NestFactory.createApplicationContext(
      {
        module: AppModule,
        imports: [locks()],
        providers: [Counter, { provide: Map, useValue: counts }],
      },
      { logger: ['error', 'warn'], abortOnError: false },
    );
  const apps = [await boot(), await boot()];
  try {
    const results = await Promise.all(
      apps.flatMap((app) =>
        Array.from({ length: CALLS_PER_APP }, () => app.get(Counter).increment('visits')),
      ),
    );
    assert.equal(counts.get('visits'), apps.length * CALLS_PER_APP);
    for (const { keys } of results) assert.deepEqual(keys, ['counter:visits']);
  } finally {
    await Promise.all(apps.map((app) => app.close()));
  }
}
