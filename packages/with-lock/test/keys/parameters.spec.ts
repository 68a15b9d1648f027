import { runInThisContext } from 'node:vm';
import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { readSignatures, signatureOf } from '../../src/keys/parameters.js';

const RUNS = { seed: 20_260_102, numRuns: 300 };

/** Text that would mislead a parser that counts brackets or splits at commas. */
const gap = fc.constantFrom('', ' ', '\n', '/* ), x = { */', '// (a, b) {\n');
const fallback = fc.constantFrom(
  "f(1, ')')",
  '`${f({ a: "}" })},`',
  '/[),]/',
  '(a, b) => ({ a, b })',
  '1 / 2',
  'class { run(decoy) {} }',
);
const decoy = fc.constantFrom(
  '',
  'static run(decoy) {}',
  'field = "run(decoy) {}";',
  'other(decoy) { return { run(decoy) {} }; }',
  '#run(decoy) {}',
  'static { f("}"); }',
);

/** A pattern in which `%` stands for a name, and `@` for one that has a default. */
const { pattern } = fc.letrec<{ pattern: string }>((tie) => {
  const parts = fc.array(tie('pattern'), { minLength: 1, maxLength: 3 });
  return {
    pattern: fc.oneof(
      { maxDepth: 3, withCrossShrink: true },
      gap.map((text) => `${text}%`),
      fc.tuple(gap, fallback).map(([text, value]) => `@${text} = ${value}`),
      parts.map((elements) => `[, ${elements.join(',')}]`),
      parts.map(
        (values) =>
          `{ ${values.map((value, index) => `${index % 2 ? `'k ${index}'` : `k${index}`}: ${value}`).join(',')} }`,
      ),
    ),
  };
});

/** An argument that can be destructured in any way, and whose parts know the way to themselves. */
function probe(path: string[]): object {
  return new Proxy(
    {},
    {
      get(_, step) {
        if (step === 'path') return path;
        if (step !== Symbol.iterator) return probe([...path, String(step)]);
        return () => [0, 1, 2, 3].map((index) => probe([...path, String(index)])).values();
      },
    },
  );
}

describe("a method's signature", () => {
  it('has the names, and the ways to their values, that JavaScript itself binds', () => {
    const method = fc.constantFrom('run', 'async run', "'run'", "async ['run']");
    fc.assert(
      fc.property(
        fc.array(pattern, { maxLength: 4 }),
        method,
        decoy,
        decoy,
        (patterns, head, before, after) => {
          const declared: { name: string; obstacle: string | undefined }[] = [];
          const list = patterns.join(',').replace(/[%@]/g, (mark) => {
            const name = `$é${declared.length}`;
            declared.push({ name, obstacle: mark === '@' ? 'has a default value' : undefined });
            return name;
          });
          const body = `this.values = [${declared.map(({ name }) => name).join()}];`;
          const Class = runInThisContext(
            `(f) => class { ${before} ${head}(${list}) { ${body} } ${after.replace('#', '#_')} }`,
          )(String);
          const instance = new Class();
          instance.run(...patterns.map((_, index) => probe([String(index)])));
          expect(signatureOf(Class, 'run')).toEqual({
            arity: patterns.length,
            bindings: declared.map((binding, index) => ({
              ...binding,
              path: instance.values[index].path,
            })),
          });
        },
      ),
      RUNS,
    );
  });

  it('is found in a class that uses what was around it', () => {
    const source =
      'class A extends mix(await load()) { run(id) { return [import.meta.url, this.#outer, super.run()]; } }';
    expect(readSignatures(source).get('run')?.bindings).toEqual([{ name: 'id', path: ['0'] }]);
  });

  it.each([
    ['an old-style constructor', 'function Points(run) {}'],
    ['a source that is hidden', 'function () { [native code] }'],
    ['a computed name', 'class { [run](id) {} }'],
    ['a setter', 'class { set run(id) {} }'],
  ])('is unknown, and no error, for %s', (_, source) => {
    expect(readSignatures(source).size).toBe(0);
  });
});
