export type LockEventType =
  | 'acquired'
  | 'released'
  | 'busy'
  | 'unavailable'
  | 'cancelled'
  | 'lost'
  | 'release-failed'
  | 'joined';

export interface LockEvent {
  readonly type: LockEventType;
  readonly keys: readonly string[];
  /** A label with few values, fit for metrics: never a filled-in key. */
  readonly name: string;
  /** On `acquired`, `busy`, `unavailable`, `cancelled` and `joined`. */
  readonly waited?: number;
  /** On `released`, `lost` and `release-failed`. */
  readonly held?: number;
}
