import { describe, expect, it } from '@jest/globals';
import type { PerKey } from '../src/history/events.js';
import { Database } from '../src/stage/database.js';

function open() {
  const database = new Database(() => undefined);
  const access = (fences: PerKey) => ({
    call: '',
    enteredAt: 0,
    keys: Object.keys(fences),
    fences,
  });
  return {
    read: (fences: PerKey) => database.answer({ type: 'read', ...access(fences) }),
    write: (fences: PerKey, values: PerKey) =>
      database.answer({
        type: 'write',
        ...access(fences),
        counters: { fenced: values, unfenced: values },
      }),
  };
}

describe('the database', () => {
  it('refuses a write once a higher fence has read, in the fenced copy only', () => {
    const { read, write } = open();
    read({ a: 1 });
    read({ a: 2 });
    expect(write({ a: 1 }, { a: 7 }).fenced).toBeUndefined();
    expect(read({ a: 2 })).toEqual({ fenced: { a: 0 }, unfenced: { a: 7 } });
  });

  it('refuses a read with a lower fence, and keeps the higher claim', () => {
    const { read, write } = open();
    read({ a: 2 });
    expect(read({ a: 1 }).fenced).toBeUndefined();
    expect(write({ a: 2 }, { a: 1 }).fenced).toEqual({ a: 1 });
  });

  it('writes all keys of a list or none', () => {
    const { read, write } = open();
    read({ a: 1, b: 1 });
    read({ b: 2 });
    write({ a: 1, b: 1 }, { a: 1, b: 1 });
    expect(read({ a: 3, b: 3 }).fenced).toEqual({ a: 0, b: 0 });
  });
});
