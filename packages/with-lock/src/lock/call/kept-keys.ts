import { commonSpelling } from '../../keys/spellings.js';
import { HeldKey, isFenced } from '../guard/held-key.js';
import { Claim } from '../queue/claim.js';
import { InnerQueue } from '../queue/inner-queue.js';
import type { Claims } from './claims.js';
import type { Holder } from './holder.js';

/** The call that brought a key into a scope. */
export interface KeptCall {
  readonly claims: Claims;
  /** Resolves once the store has answered for each key that nobody keeps any longer. */
  released(): Promise<void>;
}

export interface KeptKey {
  readonly claim: Claim;
  readonly gate: InnerQueue;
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
  private readonly expected = new Map<string, Claims[]>();

  constructor(private readonly scope: { readonly isOpen: boolean }) {}

  expect(key: string, claims: Claims): void {
    if (this.expected.get(key)?.push(claims) === undefined) this.expected.set(key, [claims]);
  }

  keep(call: KeptCall, holder: Holder): void {
    for (const [index, key] of call.claims.keys.entries()) {
      const kept = this.byKey.get(key) ?? this.take(call, index, holder);
      if (!kept) continue;
      kept.lossMatters ||= holder.site.onLost === undefined;
      if (kept.isFenced || !isFenced(holder.terms)) continue;
      kept.isFenced = true;
      if (commonSpelling(key) === key)
        this.fenced.push(new HeldKey(kept.claim, holder, this.scope));
    }
  }

  /** The call's claim stays with the scope, and the call enters the key as a later one would. */
  private take(call: KeptCall, index: number, holder: Holder): KeptKey | undefined {
    const { claims } = call;
    const claim = claims.all[index];
    if (claim?.state.is !== 'held') return undefined;
    const { key } = claim;
    const gate = (claim.inner = new InnerQueue(claim, claim.state, holder.runtime, true));
    const entry = new Claim(key, claims, gate);
    const kept = { claim, gate, holder, call, lossMatters: false, isFenced: false };
    claim.keepers++;
    gate.seat(entry, holder.since);
    claims.enterThrough(entry, index);
    this.byKey.set(key, kept);
    for (const waiting of this.expected.get(key) ?? []) waiting.claimAgain(key, holder.since);
    this.expected.delete(key);
    return kept;
  }
}
