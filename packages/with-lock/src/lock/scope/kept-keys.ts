import { commonSpelling } from '../../keys/spellings.js';
import { HeldKey, isFenced } from '../holder/held-key.js';
import type { Holder } from '../holder/holder.js';
import { InnerQueue } from '../key/inner-queue.js';
import { KeyLock, type KeyCall } from '../key/key-lock.js';

/** The call that brings a key into a scope. */
export interface KeptCall extends KeyCall {
  readonly keyLocks: readonly KeyLock[];
  /** The scope keeps the lock at that index from now on, and the work has the key through `inner`. */
  enterThrough(inner: KeyLock, index: number): void;
  /** Resolves once the store has answered for each key that nobody keeps any longer. */
  whenReleased(): Promise<void>;
}

export interface KeptKey {
  readonly keyLock: KeyLock;
  /** Where the calls of the scope wait for it. */
  readonly queue: InnerQueue;
  readonly holder: Holder;
  readonly call: KeptCall;
  /** False while every call on the key has had `onLost: 'return'`. */
  lossMatters: boolean;
  /** Whether any call on the key has been a fenced one. */
  isFenced: boolean;
}

/** The keys of one app that one scope keeps. */
export class KeptKeys {
  readonly byKey = new Map<string, KeptKey>();
  /** The keys that a fenced call has had, in their common spelling. The list only grows. */
  readonly fenced: HeldKey[] = [];
  /** Calls that wait elsewhere for a key. Once the scope keeps it, they must queue here instead. */
  private readonly expected = new Map<string, KeyCall[]>();

  constructor(private readonly scope: { readonly isOpen: boolean }) {}

  expect(key: string, call: KeyCall): void {
    if (this.expected.get(key)?.push(call) === undefined) this.expected.set(key, [call]);
  }

  keep(call: KeptCall, holder: Holder): void {
    for (const [index, key] of call.keys.entries()) {
      const kept = this.byKey.get(key) ?? this.take(call, index, holder);
      if (!kept) continue;
      kept.lossMatters ||= holder.site.onLost === undefined;
      if (kept.isFenced || !isFenced(holder)) continue;
      kept.isFenced = true;
      if (commonSpelling(key) === key)
        this.fenced.push(new HeldKey(kept.keyLock, kept.queue.held, holder, this.scope));
    }
  }

  /** The call's lock on the key stays with the scope, and the call enters the key as a later one would. */
  private take(call: KeptCall, index: number, holder: Holder): KeptKey | undefined {
    const keyLock = call.keyLocks[index];
    if (keyLock?.state.is !== 'held') return undefined;
    const { key } = keyLock;
    const queue = new InnerQueue(keyLock, keyLock.state, 'a scope', holder.runtime);
    const inner = new KeyLock(key, call, queue);
    const kept = { keyLock, queue, holder, call, lossMatters: false, isFenced: false };
    keyLock.inner = queue;
    keyLock.keepers++;
    queue.admit(inner, holder.since);
    call.enterThrough(inner, index);
    this.byKey.set(key, kept);
    for (const waiting of this.expected.get(key) ?? []) waiting.requeue(key, holder.since);
    this.expected.delete(key);
    return kept;
  }
}
