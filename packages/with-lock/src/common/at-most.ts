/** Waits for the promise, but gives `undefined` after that time. Its timer keeps the process alive. */
export function atMost<T>(time: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<undefined>(
    (resolve) => (timer = setTimeout(resolve, time, undefined)),
  );
  return Promise.race([promise, timeout]).finally(() => clearTimeout(timer));
}
