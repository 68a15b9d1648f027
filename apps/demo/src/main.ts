import { isDeepStrictEqual } from 'node:util';
import type { Counts, Race, Side } from './races/race.js';
import { races } from './races/races.js';
import { fenceRefusals, INSTANCES, startStage } from './stage.js';
import { formatTable, type Outcome } from './table.js';

async function run(race: Race, side: Side): Promise<Counts> {
  process.stdout.write(`${race.name}, ${side.name} ${race.remedy} ... `);
  const start = performance.now();
  const counts = await race.run(side);
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  console.log(`${isDeepStrictEqual(counts, race.expected) ? 'right' : 'WRONG'} (${seconds} s)`);
  return counts;
}

console.log(`Starting Redis, PostgreSQL and ${INSTANCES} processes for each side`);
const stage = await startStage();
try {
  const outcomes: Outcome[] = [];
  for (const race of races) {
    const without = await run(race, stage.without);
    outcomes.push({ race, without, with: await run(race, stage.with) });
  }
  const refusals = await fenceRefusals(stage.with.service);
  console.log(
    `\n${formatTable(outcomes)}\n\nWrites of the points service that the fence had to refuse: ${refusals}`,
  );

  const wrong = outcomes.some((outcome) => !isDeepStrictEqual(outcome.with, outcome.race.expected));
  if (wrong || refusals !== 0) {
    console.error('A run with its remedy went wrong.');
    process.exitCode = 1;
  }
} finally {
  await stage.stop();
}
