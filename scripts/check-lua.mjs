// Runs luacheck on each script with its includes in place, and reports by the files that people edit.
import { spawnSync } from 'node:child_process';
import { readScripts } from './setup/lua.mjs';
import { installPrograms } from './setup/programs.mjs';
import { main, ScriptError } from './shell.mjs';

/** What Redis provides, and what script.ts puts before each script. */
const GIVEN = ['redis', 'cjson', 'KEYS', 'ARGV', 'call', 'FIRST', 'BACKUP'];
/** An include's function may name a parameter as some script names an argument (431). */
const RULES = ['--std=lua51', '--ignore=431', '--read-globals', ...GIVEN];
const UNUSED = '(W211)';

function warningsOf({ lines }) {
  const input = lines.map(({ text }) => text).join('\n');
  const { status, stdout, stderr } = spawnSync(
    'luacheck',
    ['-', '--formatter=plain', '--codes', ...RULES],
    {
      input,
      encoding: 'utf8',
    },
  );
  const warnings = Array.from(stdout.matchAll(/^stdin:(\d+):\d+: (.*)/gm), ([, line, message]) => ({
    place: lines[line - 1].place,
    message,
  }));
  if (status !== 0 && warnings.length === 0) throw new ScriptError(stdout + stderr);
  return warnings;
}

await main(async () => {
  await installPrograms(['Luacheck']);
  const scripts = readScripts().map((script) => ({ ...script, warnings: warningsOf(script) }));
  // A script need not use all of an include, as long as another one does.
  const isUsedElsewhere = ({ place, message }) =>
    message.startsWith(UNUSED) &&
    scripts.some(
      ({ lines, warnings }) =>
        lines.some((line) => line.place === place) &&
        !warnings.some((other) => other.place === place && other.message === message),
    );
  const faults = scripts
    .flatMap(({ warnings }) => warnings)
    .filter((warning) => !isUsedElsewhere(warning))
    .map(({ place, message }) => `${place}: ${message}`);
  if (faults.length > 0) throw new ScriptError([...new Set(faults)].join('\n'));
  console.log(`luacheck passes ${scripts.length} scripts.`);
});
