import ms from 'ms';
import { OptionError } from '../../common/option-error.js';
import { describeValue, quote } from '../../common/text.js';

/** Gives an option's value as the lock uses it, or throws a `TypeError` that names the option. */
export type Rule<Value = unknown> = (name: string, value: unknown) => Value;

/** The longest delay of a Node timer, about 24 days. */
const LONGEST_TIME = 2 ** 31 - 1;
const DIGITS = /^\d+$/;
/** `ms` would guess a missing unit, and read `M`, which often means months, as minutes. */
const NUMBER_AND_UNIT = /^[\d.]+ *(?!M$)[a-zA-Z]+$/;
const LONGEST_SHOWN = 20;

export function time(least: number): Rule<number> {
  return (name, value) => readTime(name, value, least);
}

/** Gives milliseconds for a number, a string of digits, or a string with a unit. */
export function readTime(name: string, value: unknown, least: number): number {
  const read = toMilliseconds(value);
  if (read >= least && read <= LONGEST_TIME) return read;
  throw wrongTime(name, value, `${least} to ${LONGEST_TIME}`);
}

export const timeOrForever: Rule<number> = (name, value) => {
  const read = toMilliseconds(value);
  if (read >= 0) return read;
  throw wrongTime(name, value, '0 to Infinity');
};

export function count(least: number, most?: number): Rule<number> {
  return (name, value) => {
    const read = typeof value === 'string' && DIGITS.test(value.trim()) ? Number(value) : value;
    const isWhole = typeof read === 'number' && Number.isSafeInteger(read);
    if (isWhole && read >= least && read <= (most ?? Infinity)) return read;
    throw wrong(name, `a whole number from ${least}${most ? ` to ${most}` : ''}`, show(value));
  };
}

export function oneOf(...choices: readonly (string | boolean)[]): Rule {
  const expected = choices.map((one) => (typeof one === 'string' ? `'${one}'` : one)).join(' or ');
  return (name, value) => {
    if (choices.includes(value as string | boolean)) return value;
    throw wrong(name, expected, show(value));
  };
}

/** For a switch that may come from the environment. */
export const flagOrText: Rule<boolean> = (name, value) => {
  const text =
    typeof value === 'string' || typeof value === 'boolean'
      ? String(value).trim().toLowerCase()
      : '';
  if (text === 'true' || text === 'false') return text === 'true';
  throw wrong(name, 'true or false', show(value));
};

/** For a value that is used as it is given. */
export function matching(expected: string, accepts: (value: unknown) => boolean): Rule {
  return (name, value) => {
    if (accepts(value)) return value;
    throw wrong(name, expected, describeValue(value));
  };
}

/** Gives `NaN` for what is no time. */
function toMilliseconds(value: unknown): number {
  if (typeof value === 'number') return value;
  if (typeof value !== 'string') return NaN;
  const text = value.trim();
  if (DIGITS.test(text) || text === 'Infinity') return Number(text);
  // For an unknown unit `ms` gives `undefined`, which rounds to NaN.
  return NUMBER_AND_UNIT.test(text) ? Math.round(ms(text as ms.StringValue)) : NaN;
}

function wrongTime(name: string, value: unknown, range: string): TypeError {
  const expected = `a number of milliseconds from ${range}, or such a time with a unit (ms, s, m, h or d) as in '30s'`;
  return wrong(name, expected, show(value));
}

function wrong(name: string, expected: string, found: string): TypeError {
  return new OptionError(name, `must be ${expected}, but is ${found}.`);
}

/** Short text is shown, so that the typing mistake is seen. Longer text may be a misplaced URL. */
function show(value: unknown): string {
  const isShort = typeof value === 'string' && value !== '' && value.length <= LONGEST_SHOWN;
  return isShort ? quote(value) : describeValue(value);
}
