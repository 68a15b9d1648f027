import type { Span } from '../clock.js';
import type { Call, History } from './history.js';

/** The time for which a call ran on one key, and its lock said that it was valid. */
export interface Hold extends Span {
  readonly call: Call;
  readonly key: string;
  /** The bare lock has none. */
  readonly fence: number | undefined;
}

/** In the order in which they began. */
export function holdsOf(key: string, { calls }: History): Hold[] {
  return calls
    .flatMap((call): Hold[] => {
      const { keys, entered, validUntil } = call;
      if (!keys.includes(key) || !entered || validUntil === undefined) return [];
      return [{ call, key, fence: entered.fences[key], from: entered.at, until: validUntil }];
    })
    .sort((a, b) => a.from - b.from);
}
