// Behind `npm run test:deep`: the property tests, with one new seed after another.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { run, ScriptError } from './shell.mjs';

const USAGE = 'Usage: npm run test:deep -- [--minutes 5 | --seed <a seed that failed>]';
/** Scenarios of each kind for one seed. Together they take about half a minute. */
const RUNS = '1500';

export async function runDeep(args) {
  const { minutes, seed } = readArguments(args);
  if (seed !== undefined) return runSeed(seed);
  const endsAt = performance.now() + minutes * 60_000;
  let seeds = 0;
  do {
    await runSeed(randomInt(2 ** 31));
    seeds++;
  } while (performance.now() < endsAt);
  console.log(`No failure in ${seeds} seeds, of ${RUNS} scenarios for each test.`);
}

async function runSeed(seed) {
  const env = { ...process.env, PROPERTY_SEED: String(seed), PROPERTY_RUNS: RUNS };
  console.log(`Seed ${seed}`);
  await run('npm', ['run', '--silent', 'jest', '--', 'test/properties/'], { env }).catch(() => {
    throw new ScriptError(`To replay this failure: npm run test:deep -- --seed ${seed}`);
  });
}

function readArguments(args) {
  const options = { minutes: { type: 'string', default: '5' }, seed: { type: 'string' } };
  try {
    const { minutes, seed } = parseArgs({ args, options }).values;
    if (Number(minutes) > 0 && /^\d+$/.test(seed ?? '0')) return { minutes: Number(minutes), seed };
  } catch {
    // The usage says all that there is to know.
  }
  throw new ScriptError(USAGE, 2);
}
