import type { Span } from '../clock.js';
import type { History } from '../history/history.js';
import type { Settings } from '../settings.js';

/** Why a clash of two holders did the fenced data no harm. */
export type Rescue = 'write refused' | 'no stale write';

export interface Finding {
  readonly at: number;
  readonly text: string;
  /** Set for two holders at once. */
  readonly overlap?: Span & { readonly key: string };
  /** Set where the lock makes no promise. Such a finding is counted apart, and fails no run. */
  readonly uncovered?: Rescue;
}

export type Check = (history: History, settings: Settings) => Finding[];
