import { ignore } from '../../common/ignore.js';
import type { Log } from '../../common/log.js';
import { describeError, escapeInvisible } from '../../common/text.js';
import type { LockEvent } from './events.js';

/** For each topic: the level, and how many lines it may write in one window. */
const TOPICS = {
  lost: { level: 'error', lines: 10 },
  badKey: { level: 'error', lines: 10 },
  unavailable: { level: 'error', lines: 1 },
  releaseFailed: { level: 'warn', lines: 1 },
  longHold: { level: 'warn', lines: 10 },
  behindOwnCaller: { level: 'warn', lines: 10 },
  term: { level: 'log', lines: 20 },
  leaderFailed: { level: 'error', lines: 10 },
  tickSkipped: { level: 'warn', lines: 50 },
  listenerFailed: { level: 'error', lines: 1 },
} as const;

const WINDOW = 10_000;

export type Topic = keyof typeof TOPICS;
export type LockEventListener = (event: LockEvent) => void;

interface Tally {
  readonly since: number;
  lines: number;
}

/** Where an engine tells what happened: to listeners as events, and to the log without flooding. */
export class Reporter {
  private listeners: readonly LockEventListener[] = [];
  private readonly tallies = new Map<Topic, Tally>();

  /** The app's logger. What it throws is dropped, since there is nowhere left to report it. */
  readonly log: Log;

  constructor(log: Log) {
    const guarded = (level: keyof Log) => (message: string) =>
      void (async () => log[level](message))().catch(ignore);
    this.log = { log: guarded('log'), warn: guarded('warn'), error: guarded('error') };
  }

  get observed(): boolean {
    return this.listeners.length > 0;
  }

  /** Listeners run in the async context of the call. Returns the function that removes one. */
  observe(listener: LockEventListener): () => void {
    this.listeners = [...this.listeners, listener];
    return () => {
      this.listeners = this.listeners.filter((other) => other !== listener);
    };
  }

  emit(event: LockEvent): void {
    for (const listener of this.listeners) {
      try {
        listener(event);
      } catch (error) {
        this.listenerFailed(error);
      }
    }
  }

  readonly listenerFailed = (error: unknown): void =>
    this.write('listenerFailed', `A listener of lock events threw: ${describeError(error)}`);

  write(topic: Topic, message: string): void {
    const { level, lines } = TOPICS[topic];
    const now = performance.now();
    let tally = this.tallies.get(topic);
    let note = '';
    if (!tally || now - tally.since >= WINDOW) {
      if (tally && tally.lines > lines) note = ` (${tally.lines - lines} like it were not logged)`;
      this.tallies.set(topic, (tally = { since: now, lines: 0 }));
    }
    if (tally.lines++ < lines) this.log[level](escapeInvisible(message) + note);
  }
}
