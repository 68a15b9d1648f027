import type { AsyncResource } from 'node:async_hooks';
import type { StoreSession } from '../store/store.js';
import type { Alarms } from './alarms.js';
import type { Reporter } from './reporter.js';

export interface EngineSettings {
  readonly ttl: number;
  readonly wait: number;
  /** How long the store may take to answer. */
  readonly storeTimeout: number;
  readonly maxWaiters: number;
  readonly shutdownTimeout: number;
  /** Whether the app stands in elections. */
  readonly leaders: boolean;
}

/** What the parts of one engine share. */
export interface Runtime {
  readonly settings: EngineSettings;
  readonly store: StoreSession;
  readonly alarms: Alarms;
  readonly reporter: Reporter;
  /** An async context that belongs to no call. */
  readonly ownContext: AsyncResource;
}

/** The place in the user's code that takes a lock. */
export interface CallSite {
  /** The label in events and metrics. */
  readonly name: string;
  /** How logs refer to it, such as `PointsService.earn`. */
  readonly caller: string;
  readonly ttl?: number | undefined;
  readonly wait?: number;
  readonly minHold?: number;
  readonly maxHold?: number | undefined;
  readonly reentrant?: boolean;
  readonly limit?: number;
  readonly weight?: number;
  readonly mode?: 'exclusive' | 'shared';
  readonly onLost?: 'return';
  readonly fenced?: boolean;
  readonly singleFlight?: boolean;
  /** It has an answer of its own to an outage, and so does not wait one out. */
  readonly failsFast?: boolean;
  /** The decorator that made it. One whose options are a function makes a site for each call. */
  readonly declaration?: { readonly id: string };
  /** Its work is meant to go on for ever, so a long hold is not worth a warning. */
  readonly isEndless?: boolean;
  /** Gives an error to throw in place of a result that must not leave the lock. */
  readonly refuseResult?: (result: unknown) => Error | undefined;
}
