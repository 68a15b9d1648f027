import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { cacheEntry } from '../src/races/cache-entry.js';
import { flashSale } from '../src/races/flash-sale.js';
import { races } from '../src/races/races.js';
import { fenceRefusals, type Stage, startStage } from '../src/stage.js';

const PATIENCE = 120_000;

describe('over three processes', () => {
  let stage: Stage;

  beforeAll(async () => {
    // The long wait keeps these tests about exclusion, and not about the speed of the machine.
    stage = await startStage({ LOCK_WAIT: String(PATIENCE) });
  }, PATIENCE);
  afterAll(() => stage.stop());

  it.each(races)(
    'the lock ends the race "$name", and the fence refuses no write',
    async (race) => {
      expect(await race.run(stage.locked)).toEqual(race.expected);
      expect(await fenceRefusals(stage.locked.service)).toBe(0);
    },
    PATIENCE,
  );

  it(
    'a sale without the lock sells units twice',
    async () => {
      expect((await flashSale.run(stage.unlocked))['repeated units']).toBeGreaterThan(0);
    },
    PATIENCE,
  );

  it("callers without the lock read each other's cache entry", async () => {
    const counts = await cacheEntry.run(stage.unlocked);
    expect(counts['read their own value']).toBeGreaterThan(0);
    expect(counts["read another's, or none"]).toBeGreaterThan(0);
  });
});
