/**
 * Copies the named properties as JavaScript reads them, so that a class's getters and inherited
 * values count, as they would not in a spread. A method of a class keeps its `this`.
 */
export function readProperties(from: object, names: Iterable<string>): Record<string, unknown> {
  const read: Record<string, unknown> = {};
  for (const name of names) {
    const value = (from as Record<string, unknown>)[name];
    if (value === undefined) continue;
    read[name] = isMethod(value) && !Object.hasOwn(from, name) ? value.bind(from) : value;
  }
  return read;
}

/** The names that `for...in` gives, inherited ones too, but for those that are set to `undefined`. */
export function givenNames(of: object): string[] {
  const names = [];
  for (const name in of) if ((of as Record<string, unknown>)[name] !== undefined) names.push(name);
  return names;
}

function isMethod(value: unknown): value is (...args: unknown[]) => unknown {
  return typeof value === 'function' && !('prototype' in value);
}
