import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runChecks } from './checks/run-checks.js';
import { seconds } from './clock.js';
import { parseCommandLine, USAGE } from './command-line.js';
import type { Fault } from './history/events.js';
import { report } from './report/report.js';
import { titleOf } from './report/result.js';
import { timeline } from './report/timeline.js';
import { run } from './run.js';
import type { Settings } from './settings.js';

const VIOLATED = 1;
const COULD_NOT_RUN = 2;

try {
  const settings = parseCommandLine(process.argv.slice(2));
  if (settings === 'help') console.log(USAGE);
  else await runAndReport(settings);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = COULD_NOT_RUN;
}

/** Only the report goes to stdout. */
async function runAndReport(settings: Settings): Promise<void> {
  const interruption = new AbortController();
  process.once('SIGINT', () => interruption.abort());
  console.error(`${titleOf(settings)}. Ctrl-C ends the run after the current fault.`);

  const history = await run(settings, interruption.signal, announce);
  const result = { settings, history, checked: runChecks(history, settings) };
  const markdown = report(result);
  await writeFile(join(settings.out, 'report.md'), `${markdown}\n`);
  await writeFile(join(settings.out, 'timeline.svg'), timeline(result));

  console.error(`The report, the timeline and the history are in ${settings.out}\n`);
  console.log(markdown);
  if (result.checked.violations.length > 0) process.exitCode = VIOLATED;
}

function announce({ name, worker, key, from, until }: Fault): void {
  console.error(`  ${name} while w${worker} held ${key}, for ${seconds(until - from)}`);
}
