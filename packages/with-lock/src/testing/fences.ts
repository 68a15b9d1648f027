let nextFence = 0;

/**
 * Gives the first of `count` new fences. They follow the clock in microseconds, as those of Redis
 * do, and belong to no one store: a test's database may remember the fences of an earlier test.
 */
export function reserveFences(count: number): number {
  const first = Math.max(nextFence, Date.now() * 1000);
  nextFence = first + count;
  return first;
}
