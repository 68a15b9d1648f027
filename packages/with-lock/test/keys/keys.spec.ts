import { runInNewContext } from 'node:vm';
import { describe, expect, it } from '@jest/globals';
import { LockKeyError } from '../../src/common/errors.js';
import { toKeyList } from '../../src/keys/key-list.js';
import { createKeyMaker } from '../../src/keys/key-maker.js';

const keyOf = (value: unknown) => createKeyMaker('id:<0>', () => undefined)(undefined, [value]);
const numbered = (length: number) => Array.from({ length }, (_, index) => `key:${index}`);

class ObjectId {
  constructor(private readonly text: unknown) {}

  toString() {
    return this.text;
  }
}

describe("a placeholder's value", () => {
  it.each<[string, unknown, string]>([
    ['a string', ' a:b ', 'id: a:b '],
    ['zero', 0, 'id:0'],
    ['a fraction', -1.5, 'id:-1.5'],
    ['a bigint', 2n ** 64n, 'id:18446744073709551616'],
    ['false', false, 'id:false'],
    ['an id object', new ObjectId('65f0'), 'id:65f0'],
    [
      'an id object whose class inherits toString',
      new (class extends ObjectId {})('65f0'),
      'id:65f0',
    ],
  ])('may be %s', (_, value, key) => {
    expect(keyOf(value)).toEqual([key]);
  });

  it.each(
    Object.entries({
      undefined: undefined,
      null: null,
      NaN: NaN,
      Infinity: Infinity,
      'an empty string': '',
      'a symbol': Symbol('id'),
      'a function': () => 'id',
      'a plain object': { id: 1 },
      'an object without a prototype': Object.create(null),
      'parsed JSON with a toString field': { toString: 'id' },
      'an instance without a toString of its own': new (class User {})(),
      'an id object that gives no text': new ObjectId(7),
      'an id object that gives empty text': new ObjectId(''),
      'a Date': new Date(),
      'a Date of another realm': runInNewContext('new Date()'),
      'an array': ['id'],
      'a Buffer': Buffer.from('id'),
      'a URL': new URL('https://example.com'),
      'an Error': new Error('id'),
      'a promise': Promise.resolve('id'),
    }),
  )('may not be %s', (_, value) => {
    expect(() => keyOf(value)).toThrow(LockKeyError);
    expect(() => keyOf(value)).toThrow(
      expect.objectContaining({ detail: expect.stringMatching(/^<0> is /) }),
    );
  });

  it('is missing, and no TypeError, when its path breaks off', () => {
    const make = createKeyMaker('<0.user.id>', () => undefined);
    expect(() => make(undefined, [{ user: null }])).toThrow(
      expect.objectContaining({ detail: expect.stringMatching(/^<0\.user\.id> is undefined/) }),
    );
  });
});

describe('a key function', () => {
  it('fails with a LockKeyError even if what it throws has no text', () => {
    const thrown: unknown = Object.create(null);
    const keyFunction = () => {
      throw thrown;
    };
    const make = createKeyMaker(keyFunction, () => undefined);
    expect(() => make(undefined, [])).toThrow(LockKeyError);
  });
});

describe('a list of keys', () => {
  it('is sorted, and has each key once', () => {
    expect(toKeyList(['b', 'a', 'b'])).toEqual(['a', 'b']);
  });

  it('counts as one the keys that Redis would see as one', () => {
    expect(toKeyList(['a\ud800', 'a\ud801'])).toEqual(['a\ufffd']);
  });

  it('may have 1,000 keys, and a key 1,024 bytes', () => {
    expect(toKeyList([...numbered(1000), 'key:0'])).toHaveLength(1000);
    expect(toKeyList(['k'.repeat(1024), 'é'.repeat(512)])).toHaveLength(2);
  });

  it.each(
    Object.entries({
      'is empty': [],
      'has 1,001 keys': numbered(1001),
      'has an empty key': ['a', ''],
      'has a number': ['a', 7],
      'has a list': [['a']],
      'has a key of 1,025 letters': 'k'.repeat(1025),
      'has a key of 342 letters and 1,026 bytes': '€'.repeat(342),
      "has a key of the library's own": '\0state',
    }),
  )('is refused if it %s', (_, keys) => {
    expect(() => toKeyList(keys)).toThrow(LockKeyError);
  });
});
