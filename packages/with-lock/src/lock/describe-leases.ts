import type { Call } from './call/call.js';
import type { Flights } from './flights.js';
import type { LeaseName, LeaseUse } from './store/admin.js';

interface KeyUse {
  waitingCalls: number;
  /** The oldest call on each of the key's leases, by token. */
  readonly holders: Map<string, Call>;
}

/** Tells an operator what the calls do with these leases. It looks at each call, so that calls need keep no record. */
export function describeLeases(
  leases: readonly LeaseName[],
  calls: readonly Call[],
  flights: Flights,
): LeaseUse[] {
  const now = performance.now();
  const uses = new Map<string, KeyUse>(
    leases.map(({ key }) => [key, { waitingCalls: 0, holders: new Map() }]),
  );
  for (const call of calls) {
    for (const { key, state, lossReason } of call.keyLocks) {
      const use = uses.get(key);
      if (!use) continue;
      if (state.is !== 'held') use.waitingCalls++;
      else if (lossReason === undefined && !use.holders.has(state.lease.token))
        use.holders.set(state.lease.token, call);
    }
  }
  for (const [keys, count] of flights.joiners())
    for (const use of keys.flatMap((key) => uses.get(key) ?? [])) use.waitingCalls += count;

  return leases.map(({ key, token }) => {
    const { holders, waitingCalls } = uses.get(key) as KeyUse;
    // A busy key may have gone to a new lease of this process since the operator read its token.
    const [oldest] = holders.values();
    const call = holders.get(token) ?? oldest;
    if (!call) return { method: null, heldFor: null, waitingCalls };
    const heldFor = Math.round(now - holdingSince(call));
    return { method: call.site.caller, heldFor, waitingCalls };
  });
}

/** A list may have the key while it still waits for another. */
function holdingSince({ state, since }: Call): number {
  return 'holder' in state ? state.holder.since : since;
}
