import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openDirectory } from '@app/dev-servers';
import { expect, it } from '@jest/globals';
import { expectRising, SLACK, stopwatch, times } from '../../support/observe.js';
import type { RedisStage } from '../../support/redis-stage.js';

export function processes(stage: RedisStage): void {
  it('has one holder at a time, with rising fences, across processes', async () => {
    const directory = await openDirectory();
    stage.afterTest(() => directory.release());
    const file = join(directory.path, 'fences');
    await writeFile(file, '0');
    const children = await Promise.all(times(2, () => stage.process()));
    await Promise.all(children.map((child) => child.run('appendFences', 'key', file, 10, 15)));
    const fences = (await readFile(file, 'utf8')).split(' ').map(Number);
    expect(fences).toHaveLength(1 + 2 * 10 * 15);
    expectRising(fences);
  });

  it("frees a killed holder's key after its lease, and keeps its minHold", async () => {
    const ttl = 800;
    const [locks, child] = await Promise.all([stage.app(), stage.process({ ttl })]);
    await child.run('acquire', 'reserved', { minHold: 60_000 });
    const fence = await child.run('acquire', 'key', {});
    expect((await locks.inspect('key'))?.holder).toMatch(new RegExp(`:${child.pid}$`));
    await child.kill();
    const elapsed = stopwatch();
    expect((await locks.acquire('key')).fence).toBeGreaterThan(fence);
    expect(elapsed()).toBeLessThan(ttl + 500 + SLACK);
    expect((await locks.inspect('reserved'))?.expiresIn).toBeGreaterThan(40_000);
  });
}
