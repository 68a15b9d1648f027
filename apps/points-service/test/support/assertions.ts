import { expect } from '@jest/globals';
import type { Instance } from './instance.js';

export function refusal(status: number, code: string) {
  return { status, body: { statusCode: status, code } };
}

/** Every `balanceAfter` follows from the one before, and the last is the balance. */
export async function expectSoundLedger(
  instance: Instance,
  user: string,
  expected: { entries: number; balance: number },
) {
  const entries = await instance.ledger(user);
  let sum = 0;
  const runningSums = entries.map(({ amount }) => (sum += amount));
  expect(entries.map((entry) => entry.balanceAfter)).toEqual(runningSums);
  expect({ entries: entries.length, balance: sum }).toEqual(expected);
  expect(await instance.balance(user)).toBe(expected.balance);
}
