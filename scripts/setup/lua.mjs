// Turns the library's .lua files into strings, so that a bundler needs no assets.
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ROOT, ScriptError } from '../shell.mjs';

const FOLDER = join(ROOT, 'packages/with-lock/src/redis/scripts');
const OUTPUT = join(FOLDER, 'lua.generated.ts');
const INCLUDE = /^\s*--#include (\S+)$/;
const CONSTANT = /^local ([A-Z_]+ = \d+)$/gm;

/** Each script's name and lines. A line has its `text`, and the `place` in the file that it is from. */
export function readScripts() {
  return readdirSync(FOLDER)
    .filter((file) => file.endsWith('.lua'))
    .sort()
    .map((file) => ({
      name: basename(file, '.lua'),
      lines: expand(join(FOLDER, file), new Set()),
    }));
}

export function buildLua() {
  const sources = readScripts().map(({ name, lines }) => {
    const code = lines.map(({ text }) => text.trim()).filter((text) => !/^(--|$)/.test(text));
    return `  '${name}': ${JSON.stringify(code.join('\n'))},`;
  });
  const constants = readFileSync(join(FOLDER, 'include/constants.lua'), 'utf8').matchAll(CONSTANT);
  const text = [
    '// Written by scripts/build-lua.mjs. Edit the .lua files instead.',
    ...Array.from(constants, ([, constant]) => `export const ${constant};`),
    'export const SOURCES = {',
    ...sources,
    '};\n',
  ].join('\n');
  if (existsSync(OUTPUT) && readFileSync(OUTPUT, 'utf8') === text) return;
  // Another command may be reading it.
  writeFileSync(`${OUTPUT}.${process.pid}`, text);
  renameSync(`${OUTPUT}.${process.pid}`, OUTPUT);
}

/** `--#include name` stands for include/name.lua, where a script first names it. */
function expand(file, included) {
  return readFileSync(file, 'utf8')
    .trimEnd()
    .split(/\r?\n/)
    .flatMap((text, index) => {
      const place = `${file}:${index + 1}`;
      const name = INCLUDE.exec(text)?.[1];
      if (name === undefined) return [{ text, place }];
      if (included.has(name)) return [];
      const include = join(FOLDER, 'include', `${name}.lua`);
      if (!existsSync(include)) throw new ScriptError(`${place}: there is no ${include}`);
      return expand(include, included.add(name));
    });
}
