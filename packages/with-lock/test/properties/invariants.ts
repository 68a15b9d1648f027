import assert from 'node:assert/strict';
import type { CallTrace, Hold, ScopeTrace } from './records.js';
import { isCall } from './records.js';
import type { CallStep } from './scenarios.js';
import type { Simulation } from './simulation.js';
import { STORE_TIMEOUT, SHUTDOWN_TIMEOUT } from './simulation.js';

/** Work that throws before it has done anything leaves no record of its hold. */
const failsAtOnce = ({ trap }: CallStep) => trap === 'at once' || trap === 'constructor';

/** Such a call has the times and the outcome of another. */
const sharesFlight = ({ extra }: CallStep, hold: Hold | undefined) => extra.singleFlight && !hold;

const REFUSALS = ['LOCK_BUSY', 'LOCK_UNAVAILABLE', 'LOCK_CANCELLED'];

const keysOf = ({ step, hold }: CallTrace) =>
  (hold?.lock.keys ?? step.keys).map((key) => key.toLowerCase());

/** Whether it got the key from the innermost enclosing call that took it, by that call's leave. */
function entered({ trace, fences }: Hold, key: string): boolean {
  const outer = trace.ancestors.filter(isCall).find((call) => keysOf(call).includes(key));
  return !!outer?.step.options.reentrant && outer.hold?.fences.get(key) === fences.get(key);
}

function wasDeleted(hold: Hold, key: string): boolean {
  return hold.leases.get(key)!.deleted;
}

/** Each key, with the holders that got it in their own right, in order. */
function successions({ store, program }: Simulation): [string, Hold[]][] {
  return [...store.queues.keys()].map((key) => [
    key,
    program.holds.filter(
      (hold) => hold.fences.has(key) && !entered(hold, key) && !wasDeleted(hold, key),
    ),
  ]);
}

function pairs<T>(items: T[]): [T, T][] {
  return items.slice(1).map((item, index) => [items[index]!, item]);
}

/** A holder that runs beside its own inner calls has lent them its permit. */
export function holdersFit({ program }: Simulation): void {
  for (const hold of program.holds) {
    // A handle reaches its caller a moment after the grant, and may have been told of a loss by then.
    assert.ok(hold.backedAtEntry || !hold.end?.trusted, 'work began without a lease');
    assert.ok(hold.backedAtEntry || hold.trace.step.via !== 'call', 'work began without a lease');
    for (const key of hold.leases.keys()) {
      const present = [...hold.beside, hold].filter(
        (one) => one.leases.has(key) && !wasDeleted(one, key),
      );
      const lends = ({ trace: outer }: Hold) =>
        outer.step.options.reentrant &&
        outer.step.via === 'call' &&
        present.some(({ trace }) => trace.ancestors.includes(outer));
      const shares = present.filter((one) => !lends(one)).map(({ sharing }) => sharing);
      if (shares.length < 2) continue;
      const { mode } = shares[0]!;
      const limit = Math.min(...shares.map((share) => share.limit ?? 1));
      assert.ok(
        shares.every((share) => share.mode === mode),
        'unlike holders',
      );
      assert.ok(
        mode || shares.reduce((sum, { weight = 1 }) => sum + weight, 0) <= limit,
        'too many holders',
      );
    }
  }
}

export function fencesRise(run: Simulation): void {
  for (const [key, holds] of successions(run)) {
    for (const [before, after] of pairs(holds)) {
      assert.ok(before.fences.get(key)! < after.fences.get(key)!, 'a fence did not rise');
    }
  }
}

export function fencesAreReserved({ program }: Simulation): void {
  for (const { fences, leases } of program.holds) {
    for (const [key, fence] of fences)
      assert.ok(fence <= leases.get(key)!.lastFence, 'a fence was not reserved');
  }
}

export function servedInOrder({ store, engines, program }: Simulation): void {
  for (const key of store.queues.keys()) {
    const holds = program.holds.filter(
      (hold) => hold.leases.has(key) && !entered(hold, key) && !wasDeleted(hold, key),
    );
    for (const app of engines.keys()) {
      const singles = holds.filter(({ trace, leases }) => trace.app === app && leases.size === 1);
      for (const [before, after] of pairs(singles.map(({ trace }) => program.calls.indexOf(trace))))
        assert.ok(before < after, 'a waiter was overtaken');
    }
  }
}

export function lossIsTold({ program, blocked }: Simulation): void {
  for (const { end, trace, at, unwarned } of program.holds) {
    assert.ok(end, 'work never ended');
    assert.ok(end.backed || !end.trusted, 'a lease that had ended was trusted');
    assert.ok(!unwarned || blocked > 0, 'the signal was late');
    if (trace.step.via === 'leader') continue;
    assert.ok(end.trusted || trace.outcome === 'LOCK_LOST', 'a loss was hidden');
    assert.ok(!end.trusted || !ranPastMaxHold(trace, end.at - at), 'past maxHold');
  }
}

function ranPastMaxHold({ step }: CallTrace, heldFor: number): boolean {
  return heldFor >= (step.options.maxHold ?? Infinity);
}

/**
 * On a sound store only `maxHold` loses a lock. That is the call's own, or that of a call with which
 * it has the key through one reentrant holder or scope.
 */
export function noFalseLoss({ program }: Simulation): void {
  const lineOf = (trace: CallTrace | ScopeTrace) => [trace, ...trace.ancestors];
  for (const trace of [...program.calls, ...program.scopes]) {
    if (trace.outcome !== 'LOCK_LOST' || (isCall(trace) && sharesFlight(trace.step, trace.hold)))
      continue;
    // A transaction also fails for any lock around it.
    const isTransaction = !isCall(trace) && trace.step.isTransaction;
    const lends = (one: CallTrace | ScopeTrace) =>
      !isCall(one) || one.step.options.reentrant || isTransaction;
    const relatives = program.calls.filter(
      (other) =>
        other === trace || lineOf(other).some((one) => lends(one) && lineOf(trace).includes(one)),
    );
    // An inner call is bound by the `maxHold` of its reentrant holder, even after that has ended.
    const overran = (call: CallTrace) =>
      ranPastMaxHold(call, trace.settledAt! - (call.hold?.at ?? call.startedAt));
    assert.ok(relatives.some(overran), 'a lock was lost for nothing');
  }
}

/** Nobody else gets a key before the scope that it was taken in has ended, unless that is told. */
export function scopesKeepKeys({ program }: Simulation): void {
  for (const hold of program.holds) {
    for (const earlier of hold.passed) {
      if (earlier.sharing.limit) continue;
      if (earlier.sharing.mode && hold.sharing.mode) continue;
      const isShared = [...hold.leases].some(([key, lease]) => {
        const kept = earlier.leases.get(key);
        return kept && !kept.deleted && !lease.deleted;
      });
      const wasTold = earlier.scopes.some(({ outcome }) => outcome === 'LOCK_LOST');
      assert.ok(!isShared || wasTold, 'a scope let its key go');
    }
  }
}

export function lostTransactionsRollBack({ program }: Simulation): void {
  for (const { scopes, end } of program.holds) {
    if (end!.trusted) continue;
    const doomed = scopes.filter(({ endedAt }) => endedAt! > end!.at);
    assert.ok(!doomed.some(({ committed }) => committed), 'a transaction committed after a loss');
  }
}

/** A scope that fails takes back the making of a ticket in it, and the use of one. */
export function ticketsWorkOnce({ program }: Simulation): void {
  const mayBeUndone = ({ scopes }: Hold) => {
    const decisive = scopes.find(({ outcome, committed }) => committed || outcome !== 'result');
    return decisive && !decisive.committed;
  };
  for (const { maker, users } of program.tickets) {
    assert.ok(users.filter((user) => !mayBeUndone(user)).length <= 1, 'a ticket worked twice');
    const [made] = maker.scopes;
    const isVoid = made?.step.throws && made.endedAt! > maker.end!.at;
    assert.ok(
      !isVoid ||
        users.every(
          ({ trace }) => trace.ancestors.includes(made) && trace.startedAt <= made.endedAt!,
        ),
      'the ticket of a failed scope worked',
    );
  }
}

function areAlike(one: CallTrace, other: CallTrace): boolean {
  const idOf = (call: CallTrace) =>
    String([call.app, call.step.extra.name, ...new Set(keysOf(call).sort())]);
  return idOf(one) === idOf(other);
}

/** A call that has a result, but did no work, has that of a like call which it met, and which nothing could undo. */
export function flightsAreTrue({ program }: Simulation): void {
  for (const call of program.calls) {
    const { step, hold, outcome, result, startedAt, within } = call;
    if (step.via !== 'call' || hold || outcome !== 'result') continue;
    const source = program.holds.find((other) => other.result === result);
    assert.ok(source && areAlike(call, source.trace), 'a result came from an unlike call');
    assert.ok(source.end!.at >= startedAt, 'a result was kept');
    assert.ok(source.end!.trusted, 'the result of a lost lock was shared');
    assert.equal(source.scopes.length + within.length, 0, 'a result was shared with a scope');
  }
}

/**
 * Work that has lost its lock may never end, though all work here does. So this looks for a call
 * that shared its fate: the only error of a loss that a call with no work can have is its caller's.
 */
export function flightsEndWithTheirLock({ program }: Simulation): void {
  for (const { step, hold, outcome, ancestors } of program.calls) {
    if (step.via !== 'call' || hold || failsAtOnce(step) || ancestors.length > 0) continue;
    assert.notEqual(outcome, 'LOCK_LOST', 'a call waited for a flight that had lost its lock');
  }
}

/** A call that was refused has had its own handler called, whether it shared a flight or not. */
export function handlersAreOwn({ program }: Simulation): void {
  for (const { step, hold, outcome, handled } of program.calls) {
    const hasHandler =
      outcome === 'LOCK_BUSY'
        ? step.extra.onBusy
        : outcome === 'LOCK_UNAVAILABLE' && step.extra.onUnavailable;
    if (step.via === 'call' && !hold && hasHandler)
      assert.equal(handled, outcome, "a call's own handler was passed over");
  }
}

export function operatorsSeeAllSpellings({ oversights }: Simulation): void {
  assert.deepEqual(oversights, []);
}

export function settlesOnTime({ program, blocked, shutdown }: Simulation): void {
  assert.ok(
    [...program.calls, ...program.scopes].every(({ settledAt }) => settledAt !== undefined),
    'a step never settled',
  );
  if (shutdown) {
    const took = shutdown.endedAt! - shutdown.at;
    assert.ok(took <= SHUTDOWN_TIMEOUT + 5 + blocked, 'the shutdown ran over');
  }
  for (const call of program.calls) {
    const { step, hold, startedAt, settledAt, outcome } = call;
    if (!['call', 'handle', 'ticket'].includes(step.via) || sharesFlight(step, hold)) continue;
    const waited = (hold?.at ?? settledAt!) - startedAt;
    const release = failsAtOnce(step) ? STORE_TIMEOUT : 0;
    const isOnTime = waited <= step.options.wait + STORE_TIMEOUT + release + blocked;
    assert.ok(isOnTime || mayHaveStartedOver(call, program.calls), 'a wait ran over');
    assert.ok(outcome !== 'LOCK_BUSY' || waited >= step.options.wait, 'a wait was cut short');
    if (hold) assert.ok(settledAt! - hold.end!.at <= STORE_TIMEOUT + blocked, 'a result was late');
  }
}

/** A call begins its own wait only when the flight that it had joined ends with nothing for it. */
function mayHaveStartedOver(call: CallTrace, calls: CallTrace[]): boolean {
  const hasFailedIt = (other: CallTrace) =>
    other !== call &&
    areAlike(call, other) &&
    other.outcome!.startsWith('LOCK_') &&
    other.settledAt! >= call.startedAt &&
    other.startedAt <= call.hold!.at;
  return call.step.extra.singleFlight === true && calls.some(hasFailedIt);
}

export function outcomesAreTrue({ program, shutdown }: Simulation): void {
  for (const { step, hold, outcome, signal, ancestors } of program.calls) {
    if (step.via !== 'call' || sharesFlight(step, hold)) continue;
    const possible = hold
      ? [step.throws ? 'thrown' : 'result', 'LOCK_LOST']
      : [...REFUSALS, ...(ancestors.length > 0 ? ['LOCK_LOST'] : [])];
    if (failsAtOnce(step)) possible.push('thrown', 'LOCK_LOST');
    const asksTooMuch = ancestors.length > 0 && outcome!.includes('asks for more');
    assert.ok(possible.includes(outcome!) || asksTooMuch, `the outcome was ${outcome}`);
    assert.ok(
      outcome !== 'LOCK_CANCELLED' || signal.aborted || shutdown,
      'a call was cancelled for nothing',
    );
    assert.ok(!hold?.abortedBefore, 'work began after an abort');
  }
}

/** The store's work on a shared key must not grow with its holders. */
export function fewLeases({ program }: Simulation): void {
  for (const hold of program.holds) {
    const alike = hold.beside.filter(
      ({ trace, sharing }) =>
        trace.app === hold.trace.app &&
        sharing.limit === hold.sharing.limit &&
        trace.step.options.ttl === hold.trace.step.options.ttl &&
        !(sharing.limit && trace.step.options.minHold),
    );
    const leases = new Set(alike.flatMap(({ leases }) => leases.get('a') ?? []));
    assert.ok(leases.size <= 5, 'a process has many leases on one key');
  }
}

export function oneRequestForEachKey({ store }: Simulation): void {
  assert.equal(store.doubleRequests, 0, 'a process had two requests for one key');
}

export function nothingIsLeft({ store, engines }: Simulation): void {
  assert.ok(
    store.grants.every(({ releaseAsked }) => releaseAsked),
    'a lease was never released',
  );
  for (const queue of store.queues.values()) assert.equal(queue.size, 0, 'a place was never left');
  for (const engine of engines) {
    assert.equal(engine.census().size, 0, 'a call was kept');
    assert.equal(engine.keys.size, 0, 'a key was kept');
  }
}

export function minHoldIsKept(run: Simulation): void {
  for (const [, holds] of successions(run)) {
    for (const [before, after] of pairs(holds)) {
      assert.ok(after.at - before.at >= before.trace.step.options.minHold, 'minHold was cut short');
    }
  }
}

export function allAreServedBefore(time: number, { program }: Simulation): void {
  for (const { outcome, settledAt } of program.calls) {
    assert.ok(['result', 'thrown', 'LOCK_CANCELLED'].includes(outcome!), `a call got ${outcome}`);
    assert.ok(settledAt! < time, 'a wake-up was missed');
  }
}
