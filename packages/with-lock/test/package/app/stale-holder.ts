import assert from 'node:assert/strict';
import { type DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { LockLostError, RedisLockService } from 'nestjs-with-lock';
import { fenced } from 'nestjs-with-lock/pg';
import pg from 'pg';

/** A holder writes, loses its lock to a successor, and writes again. Only its first write commits. */
export async function assertStaleWriteIsRefused(locks: DynamicModule, url: string): Promise<void> {
  const app = await NestFactory.createApplicationContext(locks, { logger: false });
  const service = app.get(RedisLockService);
  const pool: pg.Pool = new (fenced(pg).Pool)({ connectionString: url, max: 1 });
  const note = (text: string) => pool.query('INSERT INTO notes VALUES ($1)', [text]);
  const key = `notes:${process.pid}`;
  try {
    await pool.query('CREATE TEMP TABLE notes (text text)');
    const client = await pool.connect();
    const stale = service.withLock(key, async () => {
      await client.query(`INSERT INTO notes VALUES ('held')`);
      await service.forceRelease(key);
      await service.withLock(key, () => client.query('SELECT 1'));
      await client.query('INSERT INTO notes VALUES ($1)', ['stale']);
    });
    await assert.rejects(
      stale.finally(() => client.release()),
      LockLostError,
    );
    await service.withLock(key, () => note('next'));
    const { rows } = await pool.query('SELECT text FROM notes');
    assert.deepEqual(rows.map(({ text }) => text).join(), 'held,next');
  } finally {
    await app.close();
    await pool.end();
  }
}
