import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../shell.mjs';

const GAP = /^[ \t]*\/\/ \.\.\.$/m;

/** An excerpt's lines must stand in its file, indentation and blank lines aside. `// ...` skips. */
export function checkExcerpts({ path, blocks }) {
  return blocks
    .filter(({ source }) => source)
    .map(({ source, code, line }) => ({ path, line, message: findFault(source, code) }))
    .filter(({ message }) => message);
}

function findFault(source, code) {
  const file = join(ROOT, source);
  if (!existsSync(file)) return `${source} does not exist.`;
  const text = wholeLines(readFileSync(file, 'utf8'));
  let position = 0;
  for (const passage of code.split(GAP).map(wholeLines)) {
    const start = text.indexOf(passage, position);
    if (start === -1) {
      return `${source} does not have the passage that starts: ${passage.split('\n')[1]}`;
    }
    position = start + passage.length - 1;
  }
  return undefined;
}

/** With a line break at both ends, so that no line can match just a part of another. */
function wholeLines(text) {
  return `\n${text}\n`.replace(/\s*\n\s*/g, '\n');
}
