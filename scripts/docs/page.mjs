import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../shell.mjs';

const CODE_BLOCK =
  /^(?:[ \t]*<!-- from: (?<source>\S+) -->\s*\n)?[ \t]*(?<fence>`{3,})(?<language>\w*).*\n(?<code>[^]*?)^[ \t]*\k<fence>$/dgm;

/**
 * Splits a Markdown page into its code blocks and its prose, which keeps its line numbers.
 * A block's `source` is the file named by a `<!-- from: path -->` line just before it.
 */
export function readPage(path) {
  const text = readFileSync(join(ROOT, path), 'utf8');
  const blocks = [...text.matchAll(CODE_BLOCK)].map(({ groups, indices }) => ({
    ...groups,
    line: lineAt(text, indices.groups.code[0]),
  }));
  const prose = text.replace(CODE_BLOCK, (block) => block.replace(/[^\n]/g, ''));
  return { path, blocks, prose };
}

export function lineAt(text, offset) {
  return text.slice(0, offset).split('\n').length;
}
