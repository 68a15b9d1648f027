import type { Busy, Failure } from '../store/store.js';

const AFTER_FAILURE = 250;
/** Even a failure that names its end is tried again this soon, since it may end early. */
const LATEST = 500;

/** How long to wait before the store is asked again, if no wake-up comes. */
export function pauseAfter(answer: Busy | Failure): number {
  if (answer.kind === 'busy') return answer.recheckIn;
  const { endsIn = AFTER_FAILURE, recheckIn = 0 } = answer;
  return Math.max(Math.min(endsIn, LATEST), recheckIn);
}

/** For how long a refusal also holds for calls that come later. No wake-up comes when a failure ends. */
export function lifetimeOf(answer: Busy | Failure): number {
  return answer.kind === 'busy' ? answer.expiresIn : (answer.endsIn ?? answer.recheckIn ?? 0);
}
