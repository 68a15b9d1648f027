import { randomUUID } from 'node:crypto';
import type { LockError, LockKeyError } from '../../common/errors.js';
import { ignore } from '../../common/ignore.js';
import type { KeyMaker } from '../../keys/key-maker.js';
import type { CallSpec, Work } from '../../lock/call/spec.js';
import type { LockEngine } from '../../lock/engine.js';
import { runningHolderOf } from '../../lock/scope/context.js';
import { isEnoughFor, shareOf } from '../../lock/store/share.js';
import type { WaitSignal } from '../../lock/support/cancellation.js';
import type { CallSite } from '../../lock/support/runtime.js';
import { rejectLater } from '../../lock/support/task-loop.js';
import { ENGINE_LINK } from '../common/tokens.js';
import { refuseObservable } from '../handlers/is-stream.js';
import type { Normalised } from '../options/option-rules.js';
import type { WithLockOptions } from '../options/options.js';
import { engineOf, type Linked } from './engine-link.js';

export type Options = Normalised<WithLockOptions>;
/** Gives a call's options, checked. */
export type OptionsMaker = (instance: unknown, args: unknown[]) => Options;

type Handler = 'skip' | ((this: unknown, error: LockError, ...args: unknown[]) => unknown);

const OBSERVABLE_ADVICE =
  'Declare its return type as Observable, with a plain import, or give @WithLock { observable: true }.';

/** What one `@WithLock` declares: how to make its keys and its options from a call. */
export class DeclaredLock {
  readonly id: string = randomUUID();
  /** Nothing if the options are made for each call. */
  private readonly fixedSite: CallSite | undefined;

  /** @param sources Its templates, or its key function. */
  constructor(
    private readonly caller: string,
    private readonly sources: readonly unknown[],
    private readonly makeKeys: KeyMaker,
    private readonly options: Options | OptionsMaker,
  ) {
    this.fixedSite = typeof options === 'function' ? undefined : this.siteOf(options);
  }

  run(
    instance: unknown,
    args: unknown[],
    work: Work,
    signal: WaitSignal | undefined,
    takeOver: CallSpec['takeOver'],
  ): Promise<unknown> {
    const engine = (instance as Linked | undefined)?.[ENGINE_LINK]?.engine;
    if (engine) return this.runOn(engine, instance, args, work, signal, takeOver);
    return engineOf(instance, `${this.caller} has @WithLock`).then((found) =>
      this.runOn(found, instance, args, work, signal, takeOver),
    );
  }

  /** Whether a lock beneath this one, on the same method, would wait for it at every call. */
  shutsOut(inner: DeclaredLock): boolean {
    if (!this.fixedSite || !inner.fixedSite) return false;
    if (!this.sources.some((source) => inner.sources.includes(source))) return false;
    const [held, wanted] = [shareOf(this.fixedSite), shareOf(inner.fixedSite)];
    if (!isEnoughFor(held, wanted)) return true;
    const hasRoom = held && wanted && held.weight + wanted.weight <= held.limit;
    return !this.fixedSite.reentrant && !hasRoom;
  }

  /** Whether this call chain has taken this very lock, on the keys that these arguments give. */
  isHeldFor(instance: unknown, args: unknown[]): boolean {
    const held = runningHolderOf(this)?.keys;
    return held !== undefined && this.makeKeys(instance, args).every((key) => held.includes(key));
  }

  private runOn(
    engine: LockEngine,
    instance: unknown,
    args: unknown[],
    work: Work,
    signal: WaitSignal | undefined,
    takeOver: CallSpec['takeOver'],
  ): Promise<unknown> {
    let options: Options;
    let keys: string[];
    try {
      options = typeof this.options === 'function' ? this.options(instance, args) : this.options;
    } catch (error) {
      return rejectLater(error);
    }
    const site = this.fixedSite ?? this.siteOf(options);
    try {
      keys = this.makeKeys(instance, args);
    } catch (error) {
      return engine.refuseKey(error as LockKeyError, site);
    }
    const onBusy = bound(options.onBusy as Handler | undefined, instance, args);
    const onUnavailable = bound(options.onUnavailable as Handler | undefined, instance, args);
    return engine.run({ keys, site, work, instance, signal, takeOver, onBusy, onUnavailable });
  }

  private siteOf(options: Options): CallSite {
    const { caller, sources } = this;
    const advice = options.singleFlight
      ? "With singleFlight, give a promise: a stream can't be shared."
      : OBSERVABLE_ADVICE;
    return {
      ...options,
      name: options.name ?? (typeof sources[0] === 'function' ? caller : sources.join(',')),
      caller,
      declaration: this,
      failsFast: options.onUnavailable !== undefined,
      refuseResult: (result) => refuseObservable(result, caller, advice),
    };
  }
}

function bound(
  handler: Handler | undefined,
  instance: unknown,
  args: unknown[],
): ((error: LockError) => unknown) | undefined {
  return handler === 'skip'
    ? ignore
    : handler && ((error) => handler.call(instance, error, ...args));
}
