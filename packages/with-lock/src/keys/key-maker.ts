import { LockKeyError } from '../common/errors.js';
import { describeError, describeValue } from '../common/text.js';
import { keyError, toKeyList } from './key-list.js';
import type { Signature } from './parameters.js';
import { Template } from './template.js';

/** Gives a call's keys, sorted and each once. Throws nothing but a `LockKeyError`. */
export type KeyMaker = (instance: unknown, args: unknown[]) => string[];

/** Throws if the templates could never give a key. The signature is read only if they need it. */
export function createKeyMaker(source: unknown, signature: () => Signature | undefined): KeyMaker {
  const make =
    typeof source === 'function'
      ? (instance: unknown, args: unknown[]): unknown => source.apply(instance, args)
      : fillerOf(source, signature);
  return (instance, args) => {
    try {
      return toKeyList(make(instance, args));
    } catch (error) {
      if (error instanceof LockKeyError) throw error;
      throw keyError(`Making the key threw: ${describeError(error)}`, error);
    }
  };
}

function fillerOf(
  source: unknown,
  signature: () => Signature | undefined,
): (instance: unknown, args: unknown[]) => unknown {
  const texts: unknown[] = Array.isArray(source) ? source : [source];
  if (texts.length === 0) throw new TypeError('The list of templates is empty.');
  const templates = texts.map((text) => {
    if (typeof text === 'string' && text !== '') return new Template(text, signature);
    throw new TypeError(
      `The key must be a template, a list of them or a function, but is ${describeValue(text)}.`,
    );
  });
  const only = templates.length === 1 ? templates[0] : undefined;
  if (only) return (_instance, args) => only.fill(args);
  return (_instance, args) => templates.map((template) => template.fill(args));
}
