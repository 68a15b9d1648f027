import type { LockKeyError } from '../../errors.js';
import { ignore } from '../../ignore.js';
import type { KeyMaker } from '../../keys/key-maker.js';
import { runningHolderAt } from '../../lock/call/current-holder.js';
import type { Work } from '../../lock/call/request.js';
import type { LockEngine } from '../../lock/engine.js';
import type { CallSite } from '../../lock/runtime.js';
import { covers, shareOf } from '../../lock/share.js';
import { rejectInTurn } from '../../lock/support/agenda.js';
import type { OnBusy } from '../options.js';
import { ENGINE_LINK } from '../tokens.js';
import type { EngineLink, Linked } from './engine-link.js';

/** What one `@WithLock` declares: how to make its keys from a call, and its options. */
export class DeclaredLock {
  constructor(
    readonly site: CallSite,
    /** Its templates, or its key function. */
    private readonly sources: readonly unknown[],
    private readonly makeKeys: KeyMaker,
    private readonly onBusy: OnBusy<unknown, unknown[], unknown> | undefined,
  ) {}

  run(
    instance: unknown,
    args: unknown[],
    work: Work,
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    const link = (instance as Linked | undefined)?.[ENGINE_LINK];
    if (!link) return rejectInTurn(this.unlinked(instance));
    if (link.engine) return this.runOn(link.engine, instance, args, work, signal);
    return this.runAtBoot(link, instance, args, work, signal);
  }

  /** Whether a lock beneath this one, on the same method, would wait for it at every call. */
  shutsOut(inner: DeclaredLock): boolean {
    const [held, wanted] = [shareOf(this.site), shareOf(inner.site)];
    if (!this.sources.some((source) => inner.sources.includes(source))) return false;
    if (!covers(held, wanted)) return true;
    const hasRoom = held && wanted && held.weight + wanted.weight <= held.limit;
    return !this.site.reentrant && !hasRoom;
  }

  /** Whether this call chain has taken this very lock, on the keys that these arguments give. */
  isHeldFor(instance: unknown, args: unknown[]): boolean {
    const held = runningHolderAt(this.site)?.keys;
    return held !== undefined && this.makeKeys(instance, args).every((key) => held.includes(key));
  }

  private async runAtBoot(
    link: EngineLink,
    instance: unknown,
    args: unknown[],
    work: Work,
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    const engine = await link.awaitEngine();
    if (engine) return this.runOn(engine, instance, args, work, signal);
    throw new Error(
      `${this.site.caller} has @WithLock, and did not run: RedisLockModule still has no options. ` +
        'What makes those options must not await a locked method.',
    );
  }

  private runOn(
    engine: LockEngine,
    instance: unknown,
    args: unknown[],
    work: Work,
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    const { site, onBusy } = this;
    let keys: string[];
    try {
      keys = this.makeKeys(instance, args);
    } catch (error) {
      return engine.refuseKey(error as LockKeyError, site);
    }
    return engine.run({
      keys,
      site,
      work,
      signal,
      onBusy:
        onBusy === 'skip' ? ignore : onBusy && ((error) => onBusy.call(instance, error, ...args)),
    });
  }

  /** A plain `Error`, not a `LockError`: Nest logs it, and shows its text to no client. */
  private unlinked(instance: unknown): Error {
    const { caller } = this.site;
    if (instance === undefined) {
      return new Error(
        `${caller} has @WithLock, and did not run: it was called without its object.`,
      );
    }
    return new Error(
      `${caller} has @WithLock, and did not run: its object knows no RedisLockModule. ` +
        'Import RedisLockModule.forRoot() in the app. Pass an object that Nest did not construct to RedisLockService.bind(). ' +
        "In tests, use RedisLockTestingModule, withTestLocks(), or a MemoryLockStore for LOCK_STORE, all from 'nestjs-with-lock/testing'.",
    );
  }
}
