import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { AcquireOptions } from 'nestjs-with-lock';
import { RedisLockModule, RedisLockService } from 'nestjs-with-lock';
import { now } from '../clock.js';
import { Site } from '../harness/site.js';
import { scaled } from '../options.js';
import { figure, percent } from '../report/format.js';
import type { Section } from '../report/section.js';
import type { Workload } from './workload.js';

const APPS = 4;
/** Holders come in this many groups, so that they are not granted in one round trip. */
const GROUPS = 250;
/** As a multiple of `--seconds`. By default it spans three renewals. */
const WINDOW = 20;
const READER: AcquireOptions = { mode: 'shared', maxHold: '10m' };

interface Cost {
  readonly label: string;
  readonly microsecondsEach: number;
  readonly idleLoad: number;
  readonly bytesASecond: number;
}

export const crowdedKey: Workload = {
  name: 'crowded-key',
  title: 'Thousands of holders on one key',
  contenders: ['with-lock'],

  async run(options): Promise<Section> {
    const [some, many] = [scaled(1000, options), scaled(10_000, options)];
    const window = WINDOW * options.seconds * 1000;
    const costs = [
      await measure(`${figure(some)} readers with a maxHold`, some, READER, window),
      await measure(`${figure(many)} of them`, many, READER, window),
      await measure(`a full limit of ${figure(some)}`, some, { limit: some }, window),
    ];
    const most = Math.max(...costs.map(({ bytesASecond }) => bytesASecond));
    return {
      table: [
        [
          'holders',
          'Redis CPU to come and go, µs each',
          'while they hold, of one core',
          'replication, bytes a second',
        ],
        ...costs.map(({ label, microsecondsEach, idleLoad, bytesASecond }) => [
          label,
          figure(microsecondsEach),
          percent(idleLoad),
          figure(bytesASecond),
        ]),
      ],
      notes: [],
      verdicts: [
        {
          target: 'under 200 KB of replication a second',
          measured: `${figure(most)} bytes at most`,
          met: most < 200_000,
        },
      ],
    };
  },
};

async function measure(
  label: string,
  holders: number,
  options: AcquireOptions,
  window: number,
): Promise<Cost> {
  await using site = await Site.open('replicated');
  const boot = (): Promise<INestApplicationContext> =>
    NestFactory.createApplicationContext(RedisLockModule.forRoot({ redis: site.address.url }), {
      logger: ['error'],
    });
  const apps = await Promise.all(Array.from({ length: APPS }, boot));
  try {
    const take = async (_: unknown, holder: number) => {
      await sleep(((holder % GROUPS) * 1000) / GROUPS);
      return apps[Math.floor(holder / GROUPS) % APPS]!.get(RedisLockService).acquire(
        'key',
        options,
      );
    };
    const [held, coming] = await site.meter(() =>
      Promise.all(Array.from({ length: holders }, take)),
    );
    if (await apps[0]!.get(RedisLockService).tryAcquire('key'))
      throw new Error('A writer got in beside the holders');
    const since = now();
    const [, idle] = await site.meter(() => sleep(window));
    const seconds = (now() - since) / 1000;
    // A release rejects if its holder has lost the lock.
    const [, going] = await site.meter(() => Promise.all(held.map((handle) => handle.release())));
    return {
      label,
      microsecondsEach: (coming.cpuMicroseconds + going.cpuMicroseconds) / holders,
      idleLoad: idle.cpuMicroseconds / 1e6 / seconds,
      bytesASecond: idle.replicatedBytes / seconds,
    };
  } finally {
    await Promise.all(apps.map((app) => app.close()));
  }
}
