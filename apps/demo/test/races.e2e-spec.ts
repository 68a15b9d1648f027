import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { cacheEntry } from '../src/races/cache-entry.js';
import { flashSale } from '../src/races/flash-sale.js';
import { frozenHolder } from '../src/races/frozen-holder.js';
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
    '$remedy ends the race "$name", and no write of the service is refused',
    async (race) => {
      expect(await race.run(stage.with)).toEqual(race.expected);
      expect(await fenceRefusals(stage.with.service)).toBe(0);
    },
    PATIENCE,
  );

  it(
    'a sale without the lock sells units twice',
    async () => {
      expect((await flashSale.run(stage.without))['repeated units']).toBeGreaterThan(0);
    },
    PATIENCE,
  );

  it('a frozen holder without the fence overwrites all that was earned meanwhile', async () => {
    expect(await frozenHolder.run(stage.without)).toEqual({
      'earns while it is frozen': 20,
      'of those, overwritten': 20,
    });
  });

  it("callers without the lock read each other's cache entry", async () => {
    const counts = await cacheEntry.run(stage.without);
    expect(counts['read their own value']).toBeGreaterThan(0);
    expect(counts["read another's, or none"]).toBeGreaterThan(0);
  });
});
