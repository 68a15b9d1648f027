import { isForbidden, plainError } from './errors.js';

export type NamedValues = Partial<Record<string, string>>;

/** Gives the value of a field of `INFO`, or nothing if the server has left it out. */
export type InfoField = (name: string) => string | undefined;

/** Reads a reply that alternates names and values. */
export function readPairs(reply: unknown): NamedValues {
  const items = reply as string[];
  return Object.fromEntries(
    items.flatMap((name, index) => (index % 2 === 0 ? [[name, items[index + 1]]] : [])),
  );
}

/** Reads a reply to `INFO`. A server that forbids the command counts as leaving every field out. */
export async function readInfoFields(reply: Promise<unknown>): Promise<InfoField> {
  const text = await reply.catch((error: unknown) => {
    if (isForbidden(error)) return '';
    throw plainError(error);
  });
  return (name) => new RegExp(`^${name}:(.*)$`, 'm').exec(String(text))?.[1];
}
