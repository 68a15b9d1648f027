import type { HeldLock } from 'nestjs-with-lock';
import type { ModelLease } from './model-store.js';
import type { CallStep, ScopeStep } from './scenarios.js';

/** What one step went through. */
interface Trace<Step> {
  readonly step: Step;
  readonly app: number;
  /** The steps that it is beneath, the innermost first. */
  readonly ancestors: (CallTrace | ScopeTrace)[];
  /** The scopes that it was a part of when it started, the innermost first. */
  readonly within: ScopeTrace[];
  readonly startedAt: number;
  /** `result`, `thrown`, the code of a lock error, or the name of another error. */
  outcome?: string;
  settledAt?: number;
}

export interface CallTrace extends Trace<CallStep> {
  readonly signal: AbortSignal;
  hold?: Hold;
  result?: unknown;
  /** The code of the error that its own `onBusy` or `onUnavailable` was given. */
  handled?: string;
}

export interface ScopeTrace extends Trace<ScopeStep> {
  /** A transaction keeps its keys while it commits, but lets no new call in. */
  stage: 'running' | 'committing' | 'ended';
  endedAt?: number;
  committed?: boolean;
}

/** One run of a call's work. */
export interface Hold {
  readonly trace: CallTrace;
  readonly lock: HeldLock;
  readonly signal: AbortSignal;
  readonly at: number;
  readonly sharing: CallStep['sharing'];
  /** By key, for each spelling that it took. */
  readonly leases: Map<string, ModelLease>;
  /** None if it shares its keys. */
  readonly fences: Map<string, number>;
  /** The holders that were running, and trusted their locks, when this one entered. */
  readonly beside: Hold[];
  /** The scopes around it that were open when it entered. */
  readonly scopes: ScopeTrace[];
  /** The earlier holders whose scope was still open when this one entered, though it is not in it. */
  readonly passed: Hold[];
  readonly abortedBefore: boolean;
  readonly backedAtEntry: boolean;
  /** At some moment its lease had ended, and its signal had not aborted. */
  unwarned?: boolean;
  /** What its work returned. No two runs return the same. */
  result?: object;
  end?: { at: number; backed: boolean; trusted: boolean };
}

export interface Ticket {
  readonly text: string;
  readonly maker: Hold;
  /** Those who have resumed it. */
  readonly users: Hold[];
}

export function isScope(trace: CallTrace | ScopeTrace): trace is ScopeTrace {
  return trace.step.via === 'scope';
}

export function isCall(trace: CallTrace | ScopeTrace): trace is CallTrace {
  return !isScope(trace);
}
