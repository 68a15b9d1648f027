import { jest } from '@jest/globals';

let faking = false;

export function useFakeTimers() {
  jest.useFakeTimers();
  faking = true;
}

export function advance(time: number) {
  return jest.advanceTimersByTimeAsync(time);
}

/** A lock's timers belong to the clock that set them, so apps close before real time is back. */
export async function useRealTimersAfter(closing: Promise<void>) {
  let closed = false;
  const done = closing.finally(() => (closed = true));
  const mustAdvance = () => faking && !closed;
  while (mustAdvance()) await advance(1);
  faking = false;
  jest.useRealTimers();
  await done;
}
