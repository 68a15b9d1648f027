import type { LockHandle } from './holder/held-lock.js';
import type { Holder } from './holder/holder.js';
import { writeTicket } from './store/ticket.js';

/** Reads the time that is given to `detach`, or throws. */
export type ReadTime = (time: unknown) => number;

/** Holds a lock until its handle is released, by running work that lasts until then. */
export function openHandle<Refusal>(
  run: (work: (lock: Holder) => Promise<void>) => Promise<unknown>,
  readTime: ReadTime,
): Promise<LockHandle | Refusal> {
  return new Promise((resolve, reject) => {
    const call = run(
      (lock) =>
        new Promise((endWork) => {
          const release = async (): Promise<void> => {
            endWork();
            await call;
          };
          resolve(new Handle(lock, release, readTime));
        }),
    );
    call.then((refusal) => resolve(refusal as Refusal), reject);
  });
}

class Handle implements LockHandle {
  readonly keys: readonly string[];
  readonly #lock: Holder;
  readonly #release: () => Promise<void>;
  readonly #readTime: ReadTime;
  #released: Promise<void> | undefined;

  constructor(lock: Holder, release: () => Promise<void>, readTime: ReadTime) {
    this.keys = lock.keys;
    this.#lock = lock;
    this.#release = release;
    this.#readTime = readTime;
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

  async detach(time: number | string): Promise<string> {
    const duration = this.#readTime(time);
    if (this.#released) throw this.#lock.lostError();
    const secret = this.#lock.detach(duration);
    await this.release();
    if (secret === undefined) throw this.#lock.lostError();
    return writeTicket({ keys: this.keys, secret });
  }

  release(): Promise<void> {
    return this.#released?.catch(() => undefined) ?? (this.#released = this.#release());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
