import type { Span } from '../clock.js';
import type { Manner } from './events.js';
import type { Call, History } from './history.js';

/** The time for which a call ran on one key, and its lock said that it was valid. */
export interface Hold extends Span {
  readonly call: Call;
  readonly key: string;
  /** Shared holders have none, nor has the bare lock. */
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

/** Each of the holds, with those that were still running as it began. */
export function entriesOf(holds: Hold[]): { hold: Hold; beside: Hold[] }[] {
  let running: Hold[] = [];
  return holds.map((hold) => {
    const beside = running.filter(({ until }) => until > hold.from);
    running = [...beside, hold];
    return { hold, beside };
  });
}

export function isShared({ limit, mode }: Manner): boolean {
  return limit !== undefined || mode === 'shared';
}
