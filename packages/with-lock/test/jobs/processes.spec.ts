import { type NodeProcess, type RedisServer } from '@app/dev-servers';
import { startNodeProcess, startRedis, waitFor } from '@app/dev-servers';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { bundle } from '../support/bundle.js';
import { sleep, times } from '../support/observe.js';
import type { Order, Report } from './instance.main.js';

// The tests share three processes, and each goes on from where the last one left them.

let redis: RedisServer;
let ahead: Instance, middle: Instance, behind: Instance;
let runs: { second: number; by: Instance }[] = [];
let logs: string[] = [];

class Instance {
  private obeyed = () => {};

  constructor(readonly process: NodeProcess) {
    process.child.on('message', (report: Report) => {
      if ('ran' in report) runs.push({ second: report.ran, by: this });
      else if ('logged' in report) logs.push(report.logged);
      else this.obeyed();
    });
  }

  order(order: Order): Promise<void> {
    this.process.child.send(order);
    return new Promise((resolve) => (this.obeyed = resolve));
  }
}

beforeAll(async () => {
  redis = await startRedis();
  const program = await bundle('jobs/instance.main', {
    alias: { 'nestjs-with-lock': new URL('../../src/index.ts', import.meta.url).pathname },
  });
  const start = async (offset: number) => {
    const env = { REDIS_URL: redis.url, CLOCK_OFFSET: String(offset) };
    const process = startNodeProcess(program, { env, ipc: true });
    await process.waitForOutput(/ready/);
    return new Instance(process);
  };
  [ahead, middle, behind] = await Promise.all([start(0), start(-150), start(-330)]);
});
beforeEach(() => void ([runs, logs] = [[], []]));
afterAll(async () => {
  await Promise.all([ahead, middle, behind].map(({ process }) => process.stop('SIGKILL')));
  await redis.stop();
});

/** Waits for that many more runs, and gives the instance that made the last. */
async function nextRuns(count: number): Promise<Instance> {
  const wanted = runs.length + count;
  await waitFor(() => runs.length >= wanted, `${count} more runs`, 40_000);
  return runs.at(-1)!.by;
}

function secondsOfRuns(): number[] {
  return runs.map(({ second }) => second).sort((one, other) => one - other);
}

/** The ticks between the first run and the last that did not run. */
function missedTicks(): string[] {
  const seconds = secondsOfRuns();
  expect(seconds).toEqual([...new Set(seconds)]);
  return times(seconds.at(-1)! - seconds[0]!, (passed) => seconds[0]! + passed)
    .filter((second) => !seconds.includes(second))
    .map((second) => new Date(second * 1000).toISOString());
}

it('@OnOneInstance runs no tick twice when its leader stops just after one, and the next has a slow clock', async () => {
  await ahead.order('boot with @OnOneInstance');
  await nextRuns(1);
  await behind.order('boot with @OnOneInstance');
  await nextRuns(1);
  await ahead.order('close');
  expect(await nextRuns(1)).toBe(behind);
  await behind.order('close');
  expect(secondsOfRuns()).toEqual([...new Set(secondsOfRuns())]);
});

describe('@OncePerTick, on clocks that differ by a third of its period,', () => {
  it('runs each tick once through a rolling deploy that stops each instance just after a run', async () => {
    const all = [ahead, middle, behind];
    await Promise.all(all.map((instance) => instance.order('boot with @OncePerTick')));
    for (const instance of all) {
      await nextRuns(1);
      await instance.order('close');
      await nextRuns(1);
      await instance.order('boot with @OncePerTick');
    }
    await nextRuns(1);
    expect(missedTicks()).toEqual([]);
    expect(new Set(runs.map(({ by }) => by)).size).toBeGreaterThan(1);
  });

  it('runs no tick twice through an empty restart of Redis, and logs each that it skips', async () => {
    await nextRuns(1);
    // The others have yet to ask for that tick, and find Redis away.
    await redis.kill();
    const killedIn = Math.floor(Date.now() / 1000);
    await sleep(1200);
    await redis.restart();
    await nextRuns(1);
    const backIn = Math.floor(Date.now() / 1000);
    await waitFor(() => secondsOfRuns().at(-1)! > backIn + 1, 'ticks after the outage');
    const isLogged = (tick: string) =>
      logs.some((line) => line.includes(`skipped the tick of ${tick}: the last run`));
    expect(missedTicks().filter((tick) => !isLogged(tick))).toEqual([]);
    expect(secondsOfRuns().some((second) => second > killedIn && second <= backIn)).toBe(true);
  });

  it('misses no tick when the instances that run them are killed between runs', async () => {
    for (let kills = 0; kills < 2; kills++) {
      const runner = await nextRuns(1);
      await waitFor(async () => !(await redis.call('EXISTS', 'lock:EachTick.run')), 'the release');
      await runner.process.stop('SIGKILL');
    }
    await nextRuns(2);
    expect([missedTicks(), new Set(runs.map(({ by }) => by)).size]).toEqual([[], 3]);
  });
});
