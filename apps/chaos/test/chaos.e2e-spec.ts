import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openDirectory, startNodeProcess } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { faultsOf } from '../src/faults/catalog.js';

const ENTRY = fileURLToPath(
  new URL('../../../dist/apps/chaos/apps/chaos/src/main.js', import.meta.url),
);
const PATIENCE = 180_000;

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

  it.concurrent(
    'passes our lock under every fault, where the fence saves updates',
    async () => {
      const { code, output, figures, svg } = await chaos(options);
      expect(output).toMatch(/^Passed\.$/m);
      expect(code).toBe(0);
      for (const fault of faultsOf('single')) expect(figures(fault)[0]).toBe(1);
      expect(figures('without the fence')[1]).toBeGreaterThan(0);
      expect(figures('with the fence')[1]).toBe(0);
      expect(svg).toContain('>kill</text>');
    },
    PATIENCE,
  );

  it.concurrent(
    'catches a bare SET NX lock with two holders at once, and with lost updates',
    async () => {
      const { code, output, figures } = await chaos(`${options} --lock set-nx`);
      expect(output).toMatch(/^Failed\.$/m);
      expect(code).toBe(1);
      expect(figures('One valid holder at a time')[0]).toBeGreaterThan(0);
      expect(figures('No acknowledged write is lost')[0]).toBeGreaterThan(0);
    },
    PATIENCE,
  );
});
