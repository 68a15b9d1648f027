import { now } from './clock.js';
import { runControl } from './harness/control.js';
import { Site } from './harness/site.js';
import { parseOptions, usage, type Options } from './options.js';
import { publish } from './report/docs-page.js';
import { markdownTable } from './report/format.js';
import { describeMachine } from './report/machine.js';
import { releasedTable, type Pair } from './report/released.js';
import { buildReleased } from './repository.js';
import type { Workload } from './workloads/workload.js';
import { WORKLOADS } from './workloads/workloads.js';

/** A missed target is a result. Only a workload that fails, or a lock that lets two in, is an error. */
async function main(): Promise<void> {
  const names = WORKLOADS.map(({ name }) => name);
  const options = parseOptions(process.argv.slice(2), names);
  if (options.help) return console.log(usage(names));

  const workloads = WORKLOADS.filter(
    ({ name, contenders = ['with-lock'] as const }) =>
      options.workloads.includes(name) &&
      contenders.some((contender) => options.contenders?.includes(contender) ?? true),
  );
  if (workloads.length === 0) throw new Error('None of those contenders runs those workloads');

  if (options.released) buildReleased();
  const machine = await checkMachine();
  const compared: [string, readonly Pair[]][] = [];
  let failed = 0;
  for (const workload of workloads) {
    try {
      const pairs = await runWorkload(workload, options, machine);
      if (pairs.length > 0) compared.push([workload.name, pairs]);
    } catch (error) {
      console.error(error);
      failed += 1;
    }
  }
  if (compared.length > 1)
    console.log(`\n## Beside the released version\n\n${releasedTable(compared)}`);
  console.log(`\nThe run took ${Math.round(process.uptime())} s.`);
  if (failed > 0) throw new Error(`${failed} of ${workloads.length} workloads failed`);
}

async function checkMachine(): Promise<string> {
  await using site = await Site.open();
  const machine = describeMachine(await site.version());
  console.log(`Node ${process.versions.node} on ${machine}.`);
  console.log(`With no lock, the exclusion check finds ${await runControl(site)} overlaps.`);
  return machine;
}

/** Prints its outcome, and publishes it if that is asked for. */
async function runWorkload(
  workload: Workload,
  options: Options,
  machine: string,
): Promise<readonly Pair[]> {
  const { name, title } = workload;
  console.log(`\n## ${title} (${name})\n`);
  const startAt = now();
  const { table, note, pairs = [], ...figures } = await workload.run(options);
  const text = markdownTable(table) + (note ? `\n\n${note}` : '');
  console.log(`${text}\n`);
  if (pairs.length > 0) console.log(`${releasedTable([[name, pairs]])}\n`);
  console.log(`Took ${Math.round((now() - startAt) / 1000)} s.`);

  if (options.writeDocs) {
    const { rounds, seconds } = options;
    const date = new Date().toISOString().slice(0, 10);
    const run = { machine, node: process.versions.node, date, rounds, seconds };
    await publish(name, { ...run, text: text.split('\n'), ...figures });
    console.log('Published in docs/performance.md.');
  }
  return pairs;
}

await main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
