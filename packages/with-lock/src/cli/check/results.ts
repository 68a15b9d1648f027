import { escapeInvisible } from '../../common/text.js';

const STATUSES = ['ok', 'weak', 'failed'] as const;

type Status = (typeof STATUSES)[number];

export interface CheckResult {
  /** `weak`: locks work, but with a limitation. `failed`: some or all calls would fail. */
  readonly status: Status;
  readonly detail: string;
  /** What to do about it. Every status but `ok` has one. */
  readonly fix?: string;
}

export interface NamedResult extends CheckResult {
  readonly name: string;
}

export function ok(detail: string): CheckResult {
  return { status: 'ok', detail };
}

export function weak(detail: string, fix: string): CheckResult {
  return { status: 'weak', detail, fix };
}

export function failed(detail: string, fix: string): CheckResult {
  return { status: 'failed', detail, fix };
}

export function worstOf(results: readonly CheckResult[]): Status {
  return STATUSES.findLast((worst) => results.some(({ status }) => status === worst)) ?? 'ok';
}

export function toLines(results: readonly NamedResult[]): string {
  const width = Math.max(...results.map(({ name }) => name.length));
  const lines = results.map(({ name, status, detail, fix }) => {
    const text = escapeInvisible(fix ? `${detail} Fix: ${fix}` : detail);
    return `${status.padEnd('failed'.length)}  ${name.padEnd(width)}  ${text}\n`;
  });
  return lines.join('');
}
