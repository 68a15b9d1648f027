import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openDirectory, startNodeProcess } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { FAULTS, faultsOf } from '../src/faults/catalog.js';

const ENTRY = fileURLToPath(
  new URL('../../../dist/apps/chaos/apps/chaos/src/main.js', import.meta.url),
);
const PATIENCE = 180_000;
const SEEN = [
  'evicted locks',
  'holders in a transaction',
  'holders with a long ttl',
  'holders under a limit',
  'readers',
  'writers',
  'terms as leader',
  'tickets resumed',
  'ticks run',
];

async function chaos(options: string) {
  const directory = await openDirectory();
  try {
    const run = startNodeProcess(ENTRY, { args: [...options.split(' '), '--out', directory.path] });
    const code = await run.exited;
    const figures = (label: string) =>
      (new RegExp(`^\\| ${label} +\\|(.*)\\|$`, 'm').exec(run.output)?.[1] ?? '')
        .split('|')
        .map((cell) => parseFloat(cell.replaceAll(',', '')));
    const svg = await readFile(join(directory.path, 'timeline.svg'), 'utf8').catch(String);
    return { code, output: run.output, figures, svg };
  } finally {
    await directory.release();
  }
}

describe('a short seeded run', () => {
  const options = '--seed 1 --ttl 1500';
  // Two runs share the faults, so that the test takes half as long.
  const lossOfData = faultsOf('single').filter((name) => FAULTS[name].loses);
  const others = faultsOf('single').filter((name) => !FAULTS[name].loses);

  it.concurrent(
    'passes our lock, shared or not, through every way in which Redis loses data',
    async () => {
      const { code, output, figures } = await chaos(`${options} --faults ${lossOfData.join()}`);
      expect(output).toMatch(/^Passed\.$/m);
      expect(code).toBe(0);
      for (const fault of lossOfData) expect(figures(fault)[0]).toBe(1);
      for (const seen of SEEN) expect(figures(seen)[0]).toBeGreaterThan(0);
    },
    PATIENCE,
  );

  it.concurrent(
    'passes our lock under every other fault, where the fence saves updates',
    async () => {
      const { code, output, figures, svg } = await chaos(`${options} --faults ${others.join()}`);
      expect(output).toMatch(/^Passed\.$/m);
      expect(code).toBe(0);
      for (const fault of others) expect(figures(fault)[0]).toBe(1);
      expect(figures('without the fence')[1]).toBeGreaterThan(0);
      expect(figures('with the fence')[1]).toBe(0);
      expect(figures('writes refused by PostgreSQL')[0]).toBeGreaterThan(0);
      expect(svg).toContain('>kill</text>');
    },
    PATIENCE,
  );

  it.concurrent(
    'catches a bare SET NX lock with two holders at once, and with lost updates in PostgreSQL',
    async () => {
      const faults = 'freeze,empty-restart,snapshot-restart';
      const { code, output, figures } = await chaos(`${options} --faults ${faults} --lock set-nx`);
      expect(output).toMatch(/^Failed\.$/m);
      expect(code).toBe(1);
      expect(figures('One valid holder at a time')[0]).toBeGreaterThan(0);
      expect(figures('PostgreSQL loses no update')[0]).toBeGreaterThan(0);
    },
    PATIENCE,
  );
});
