import type { HeldLock, LockHandle } from './held-lock.js';

/** Holds a lock until its handle is released, by running work that lasts until then. */
export function openHandle<Refusal>(
  run: (work: (lock: HeldLock) => Promise<void>) => Promise<unknown>,
): Promise<LockHandle | Refusal> {
  return new Promise((resolve, reject) => {
    const call = run(
      (lock) =>
        new Promise((endWork) => {
          const release = async (): Promise<void> => {
            endWork();
            await call;
          };
          resolve(new Handle(lock, release));
        }),
    );
    call.then((refusal) => resolve(refusal as Refusal), reject);
  });
}

class Handle implements LockHandle {
  readonly keys: readonly string[];
  readonly #lock: HeldLock;
  readonly #release: () => Promise<void>;
  #released: Promise<void> | undefined;

  constructor(lock: HeldLock, release: () => Promise<void>) {
    this.keys = lock.keys;
    this.#lock = lock;
    this.#release = release;
  }

  get fence(): number {
    return this.#lock.fence;
  }

  get signal(): AbortSignal {
    return this.#lock.signal;
  }

  fenceOf(key: string): number {
    return this.#lock.fenceOf(key);
  }

  assertHeld(): void {
    this.#lock.assertHeld();
  }

  release(): Promise<void> {
    return this.#released?.catch(() => undefined) ?? (this.#released = this.#release());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
