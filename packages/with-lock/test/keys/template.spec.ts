import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { LockKeyError } from '../../src/common/errors.js';
import { readSignatures } from '../../src/keys/parameters.js';
import { Template } from '../../src/keys/template.js';

const RUNS = { seed: 20_260_101, numRuns: 500 };

function templateOf(text: string, parameters: string) {
  const signature = readSignatures(`class { run(${parameters}) {} }`).get('run');
  return new Template(text, () => signature);
}

describe('a template', () => {
  it.each<[string, string, unknown[], string]>([
    ['<id>', '{ userId: id }', [{ userId: 1 }], '1'],
    ['<id>', '{ id } = {}', [{ id: 1 }], '1'],
    ['<0.id>', '{ id, page = 1 }', [{ id: 1 }], '1'],
    ['<ids.0>', 'ids', [[1, 2]], '1'],
    ['<headers.x-user>', 'headers', [{ 'x-user': 1 }], '1'],
    ['<größe>-><$>', 'größe, $', [1, 2], '1->2'],
    ['<2>', '...ids', [1, 2, 3], '3'],
  ])('%s is filled from (%s)', (text, parameters, args, key) => {
    expect(templateOf(text, parameters).fill(args)).toBe(key);
  });

  it.each<[string, string, string]>([
    ['<id>', '', 'There are: none'],
    ['<userId>', '{ userId: id }', 'There are: id'],
    ['<01>', 'a, b', 'matches no parameter'],
    ['<id>', '{ id = 1 }', 'id has a default value'],
    ['<0.id>', '{ id } = { id: 1 }', 'id has a default value'],
    ['<dto.id>', 'dto = fallback', 'dto has a default value'],
    ['<ids>', '...ids', 'ids is a rest parameter'],
    ['<id>', '{ [field]: id }', 'id has a computed name'],
    ['<>', 'id', 'is not a parameter'],
    ['< id >', 'id', 'is not a parameter'],
    ['<dto..id>', 'dto', 'is not a parameter'],
    ['<dto?.id>', 'dto', 'is not a parameter'],
    ['<ids[0]>', 'ids', 'is not a parameter'],
    ['<<id>>', 'id', 'not closed'],
  ])('%s is refused for (%s)', (text, parameters, message) => {
    expect(() => templateOf(text, parameters)).toThrow(message);
  });

  it.each<[string, string, string]>([
    ['user:{id}', 'id', '<id>'],
    ['user:${id}', 'id', '<id>'],
    ['user:#{id}', 'id', '<id>'],
    ['user:{{ id }}', 'id', '<id>'],
    ['user:{dto.id}', 'dto', '<dto.id>'],
    ['user:{id}', '{ id }', '<id>'],
    ['user:{0}', 'id', '<0>'],
    ['<tenant>:{id}', 'tenant, id', '<id>'],
    ['user:${id}', 'renamedByMinifier', '<id>'],
  ])(
    '%s, which would be one key for every (%s), is refused and shown as %s',
    (text, parameters, advice) => {
      expect(() => templateOf(text, parameters)).toThrow(`Write ${advice}.`);
    },
  );

  it.each([
    ['{users}:<id>', '{users}:7'],
    ['user:{<id>}', 'user:{7}'],
    ['{user:<id>}:cart', '{user:7}:cart'],
    ['shard:{0}:<id>', 'shard:{0}:7'],
    ['shard:{1}', 'shard:{1}'],
  ])('%s keeps its hash tag', (text, key) => {
    expect(templateOf(text, 'id').fill([7])).toBe(key);
  });

  it('takes positions, but no names, when the signature is unknown', () => {
    expect(new Template('<1>', () => undefined).fill(['a', 'b'])).toBe('b');
    expect(() => new Template('<id>', () => undefined)).toThrow(/does not show this method.*<0>/);
  });

  it('gives its text and the values exactly as they are', () => {
    const awkward = fc.constantFrom('<a>', '<', '$&', '\\', '{', '\n');
    const text = fc.string({ unit: 'binary' }).map((plain) => plain.replaceAll('<', '>'));
    const value = fc.oneof(
      fc.string({ minLength: 1 }),
      awkward,
      fc.integer(),
      fc.bigInt(),
      fc.boolean(),
    );
    const pieces = fc.array(fc.tuple(fc.constantFrom('a', '0', 'b.c', '1.c'), text));
    fc.assert(
      fc.property(text, pieces, value, value, (prefix, rest, a, c) => {
        const values = { a, 0: a, 'b.c': c, '1.c': c };
        const source = prefix + rest.map(([name, suffix]) => `<${name}>${suffix}`).join('');
        const key = prefix + rest.map(([name, suffix]) => `${values[name]}${suffix}`).join('');
        expect(templateOf(source, 'a, b').fill([a, { c }])).toBe(key);
      }),
      RUNS,
    );
  });

  it('of any text is refused with a reason, or leaves no placeholder unfilled', () => {
    const text = fc.string({
      unit: fc.constantFrom('<', '>', '<a>', '<b', '<1>', '.', 'a', '0', ' ', ':'),
    });
    fc.assert(
      fc.property(text, (source) => {
        const outcome = attempt(() => templateOf(source, 'a, b').fill(['x', { a: 'y' }]));
        if (typeof outcome === 'string') expect(outcome).not.toMatch(/<|undefined|object/);
        else if (!(outcome instanceof LockKeyError))
          expect(outcome.message).toMatch(/not closed|is not a parameter|matches no parameter/);
      }),
      RUNS,
    );
  });
});

function attempt(fill: () => string) {
  try {
    return fill();
  } catch (error) {
    return error as Error;
  }
}
