import { describeValue, quote } from '../common/text.js';
import { keyError } from './key-list.js';
import { toKeyPart } from './key-part.js';
import type { Signature } from './parameters.js';

interface Placeholder {
  readonly source: string;
  readonly position: number;
  /** The property names that lead from the argument to the value. */
  readonly path: readonly string[];
  /** The text between this placeholder and the next. */
  readonly suffix: string;
}

const PLACEHOLDER = /<([^<>]*)>/;
/** How other tools write a placeholder: `{id}`, `${id}` or `#{id}`. */
const FOREIGN_PLACEHOLDER = /([$#]?)\{\s*([^\s{}]+)\s*\}/g;
const POSITION = /^(0|[1-9]\d*)$/;
const OTHER_WAYS = 'A position such as <0>, or a key function, needs no names.';

/** A key with placeholders, such as `balance:<dto.userId>`. */
export class Template {
  private readonly prefix: string;
  private readonly placeholders: Placeholder[] = [];

  /** Throws a `TypeError` for a template that could never be filled. */
  constructor(text: string, signature: () => Signature | undefined) {
    // Splitting on a pattern with a group alternates plain text and placeholders.
    const pieces = text.split(PLACEHOLDER);
    if (pieces.some((piece) => piece.includes('<'))) {
      throw new TypeError(`The template ${quote(text)} has a "<" that is not closed.`);
    }
    refuseForeignPlaceholders(text, signature);
    this.prefix = pieces[0] as string;
    for (let index = 1; index < pieces.length; index += 2) {
      const source = pieces[index] as string;
      const suffix = pieces[index + 1] as string;
      const [position, ...path] = pathOf(source, signature());
      this.placeholders.push({ source, position: Number(position), path, suffix });
    }
  }

  /** Throws a `LockKeyError` for a value that can't be part of a key. */
  fill(args: readonly unknown[]): string {
    let key = this.prefix;
    for (const { source, position, path, suffix } of this.placeholders) {
      let value = args[position];
      for (const step of path) value = (value as Record<string, unknown> | undefined)?.[step];
      const part = toKeyPart(value);
      if (part === undefined) {
        throw keyError(
          `<${source}> is ${describeValue(value)}. A key takes a non-empty string, a finite number, ` +
            'a bigint, a boolean, or an id object with its own toString.',
        );
      }
      key += part + suffix;
    }
    return key;
  }
}

/**
 * Throws for a placeholder in another tool's syntax. As plain text, `user:{id}` would be one key
 * for all users. Braces around anything but a parameter are allowed, since they make a hash tag on
 * Cluster.
 */
function refuseForeignPlaceholders(text: string, signature: () => Signature | undefined): void {
  for (const [written, sigil, source = ''] of text.matchAll(FOREIGN_PLACEHOLDER)) {
    if (PLACEHOLDER.test(source)) continue;
    const [head = ''] = source.split(/[.?[]/);
    const { bindings = [], arity = 0 } = signature() ?? {};
    const isName = bindings.some(({ name }) => name === head);
    // Beside a real placeholder, `{0}` is more likely the hash tag of a shard.
    const isPosition = POSITION.test(head) && Number(head) < arity && !PLACEHOLDER.test(text);
    if (sigil || isName || isPosition) {
      throw new TypeError(
        `The template ${quote(text)} has ${written}, which is plain text and the same for every call. ` +
          `Write <${source}>. For a key that needs this very text, use a key function.`,
      );
    }
  }
}

function pathOf(placeholder: string, signature: Signature | undefined): string[] {
  const [head = '', ...tail] = placeholder.split('.');
  if ([head, ...tail].some((step) => !/^[^\s[\]?]+$/.test(step))) {
    throw new TypeError(
      `<${placeholder}> is not a parameter's name or position, or a.path.into one.`,
    );
  }
  if (!signature) {
    if (POSITION.test(head)) return [head, ...tail];
    throw new TypeError(
      `<${placeholder}> can't be matched, because the source of the class does not show this method. ${OTHER_WAYS}`,
    );
  }
  const { bindings, arity } = signature;
  const names = bindings.map(({ name }) => name).join(', ') || 'none';
  const named = bindings.find(({ name }) => name === head);
  if (!named && !(POSITION.test(head) && Number(head) < arity)) {
    throw new TypeError(
      `<${placeholder}> matches no parameter. There are: ${names}. A minifier may have renamed them. ${OTHER_WAYS}`,
    );
  }
  const path = [...(named?.path ?? [head]), ...tail];
  const unreadable = named?.obstacle
    ? named
    : bindings.find(
        (binding) =>
          binding.obstacle === 'has a default value' &&
          binding.path.every((step, index) => step === path[index]),
      );
  if (unreadable) {
    throw new TypeError(
      `<${placeholder}> can't be read before the call, because ${unreadable.name} ${unreadable.obstacle}. ` +
        `Use a key function. The parameters are: ${names}.`,
    );
  }
  return path;
}
