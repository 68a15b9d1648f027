import type { HeldLock, LockError, LockHandle, RedisLockService } from 'nestjs-with-lock';
import { currentLock } from 'nestjs-with-lock';
import { Holder } from '../../src/lock/holder/holder.js';
import { Transaction } from '../../src/lock/scope/transaction.js';
import type { ModelLease, ModelStore } from './model-store.js';
import type { CallTrace, Hold, ScopeTrace, Ticket } from './records.js';
import { isCall, isScope } from './records.js';
import type { CallStep, ScopeStep, Step } from './scenarios.js';

const sleep = (time: number) => time > 0 && new Promise((resolve) => setTimeout(resolve, time));
const fail = (): never => {
  throw new Error('thrown');
};
/** Throws for every property but the one that `await` reads. */
const hostile = () => new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : fail()) });

type Ancestors = CallTrace['ancestors'];
type Start = Pick<CallTrace, 'app' | 'ancestors' | 'within' | 'startedAt'>;

/** The user's code: it takes a scenario's steps through the service, and records what happens. */
export class Program {
  /** In the order in which they were made. */
  readonly calls: CallTrace[] = [];
  readonly scopes: ScopeTrace[] = [];
  /** In the order of entry. */
  readonly holds: Hold[] = [];
  readonly tickets: Ticket[] = [];

  constructor(
    private readonly apps: RedisLockService[],
    private readonly store: ModelStore,
    private readonly onEntry: () => void,
  ) {}

  async play(step: Step, app: number, ancestors: Ancestors): Promise<void> {
    if (step.startsAfter > 0) await sleep(step.startsAfter);
    const common = {
      app,
      ancestors,
      within: scopesOf(step, ancestors),
      startedAt: performance.now(),
    };
    const [trace, running] =
      step.via === 'scope' ? this.startScope(step, common) : this.startCall(step, common);
    trace.outcome = await running.then(
      (result) => (isCall(trace) && (trace.result = result), 'result'),
      (error) => error.code ?? error.message,
    );
    trace.settledAt = performance.now();
  }

  noteUnwarnedHolders(): void {
    for (const hold of this.holds) {
      hold.unwarned ||= !hold.end && !hold.signal.aborted && !this.isBacked(hold.leases);
    }
  }

  private startScope(step: ScopeStep, common: Start) {
    const trace: ScopeTrace = { ...common, step, stage: 'running' };
    this.scopes.push(trace);
    const work = async () => {
      await this.playInner(trace, [trace, ...trace.ancestors]);
      trace.stage = step.isTransaction ? 'committing' : 'ended';
      trace.endedAt = performance.now();
      if (step.throws) fail();
    };
    if (!step.isTransaction) return [trace, this.apps[trace.app]!.scope(work)] as const;
    const transaction = new Transaction(undefined);
    const transact = async () => {
      try {
        await transaction.runBody(work, true);
        trace.committed = true;
      } finally {
        await sleep(2);
        trace.stage = 'ended';
      }
    };
    return [trace, transaction.run(transact) as Promise<unknown>] as const;
  }

  private startCall(step: CallStep, common: Start) {
    const controller = new AbortController();
    const trace: CallTrace = { ...common, step, signal: controller.signal };
    this.calls.push(trace);
    if (step.abortsAfter !== undefined) setTimeout(() => controller.abort(), step.abortsAfter);
    return [trace, this.call(trace)] as const;
  }

  private async call(trace: CallTrace): Promise<unknown> {
    const { step, signal } = trace;
    const locks = this.apps[trace.app]!;
    const { reentrant, ttl, maxHold } = step.options;
    const options = { ...step.options, reentrant: undefined, signal };
    const handle = (error: LockError): never => {
      trace.handled = error.code;
      throw error;
    };
    switch (step.via) {
      case 'call':
        return locks.withLock(step.keys, (lock) => this.trappedWork(trace, lock), {
          ...options,
          ...step.sharing,
          reentrant,
          singleFlight: step.extra.singleFlight && !step.sharing.limit,
          name: step.extra.name,
          onUnavailable: step.extra.onUnavailable && handle,
          onBusy: step.trap === 'onBusy' || step.extra.onBusy ? handle : undefined,
        });
      case 'handle':
        return this.use(trace, await locks.acquire(step.keys, { ...options, ...step.sharing }));
      case 'ticket':
        return this.use(trace, await locks.acquire(step.keys, options), step.detachesFor);
      case 'resume': {
        const ticket = this.tickets.at(-1);
        const handle = ticket && (await locks.resume(ticket.text, { ttl, maxHold }));
        return handle && this.use(trace, handle, undefined, ticket);
      }
      case 'withTicket': {
        const ticket = this.tickets.at(-1);
        if (!ticket) return undefined;
        const work = () => this.work(trace, ticket);
        return locks.withTicket(ticket.maker.lock.keys, ticket.text, work, {
          ttl,
          maxHold,
          signal,
        });
      }
      case 'on call': {
        // The election's lock is no part of the steps around the call, and lasts until it is stopped.
        const election = locks['engine'].elections.create(step.keys[0]!);
        const site = { name: 'job', caller: 'job', ttl, maxHold };
        const work = async () => {
          const hold = this.enter(trace, currentLock() as Holder);
          await sleep(step.worksFor);
          this.leave(hold);
        };
        return election.runIfLeading(work, site).finally(() => election.stop());
      }
      case 'leader': {
        const leader = locks.lead(step.keys[0]!, (lock) => this.trappedWork(trace, lock), { ttl });
        await sleep(step.worksFor + 1);
        // Its work may have joined a flight around this step, which must then not wait for it.
        const stopped = leader.stop();
        return trace.ancestors.filter(isCall).some(({ step }) => step.extra.singleFlight)
          ? undefined
          : stopped;
      }
    }
  }

  /** The code after `acquire` is not beneath the lock, so a handle is no ancestor of its steps. */
  private async use(trace: CallTrace, handle: LockHandle, detachFor?: number, used?: Ticket) {
    const hold = this.enter(trace, holderBehind(handle));
    used?.users.push(hold);
    await this.playInner(trace, trace.ancestors);
    this.leave(hold);
    try {
      if (detachFor)
        this.tickets.push({ text: await handle.detach(detachFor), maker: hold, users: [] });
    } finally {
      await handle.release();
    }
  }

  private trappedWork(trace: CallTrace, lock: HeldLock): unknown {
    const { trap } = trace.step;
    if (trap === 'at once') return fail();
    if (trap === 'constructor') {
      return Object.defineProperty(Promise.resolve(), 'constructor', { get: fail });
    }
    if (trap === 'abort listener') lock.signal.addEventListener('abort', fail);
    const running = this.work(trace);
    // oxlint-disable-next-line no-thenable
    return trap === 'then' ? Object.assign(running, { then: fail }) : running;
  }

  private async work(trace: CallTrace, used?: Ticket): Promise<unknown> {
    const hold = this.enter(trace, currentLock() as Holder);
    if (!trace.step.throws) used?.users.push(hold);
    // A leader is no part of the call or the scope that started it.
    await this.playInner(
      trace,
      trace.step.via === 'leader' ? [trace] : [trace, ...trace.ancestors],
    );
    this.leave(hold);
    if (trace.step.throws) fail();
    return (hold.result = trace.step.trap === 'result' ? hostile() : {});
  }

  private async playInner({ step, app }: CallTrace | ScopeTrace, ancestors: Ancestors) {
    const inner = step.inner.map((one) => this.play(one, app, ancestors));
    await Promise.all([sleep(step.worksFor), ...(step.awaitsInner ? inner : [])]);
  }

  private enter(trace: CallTrace, lock: Holder): Hold {
    const { share } = lock;
    const leases = new Map(
      lock['call']!.leases()
        .map(({ token }) => this.store.grants[Number(token)]!)
        .map((lease) => [lease.key, lease]),
    );
    const scopes = trace.within.filter(({ stage }) => stage === 'running');
    const hold: Hold = (trace.hold = {
      trace,
      lock,
      signal: lock.signal,
      at: performance.now(),
      sharing: share ? trace.step.sharing : {},
      leases,
      fences: new Map(share ? [] : lock.keys.map((key) => [key.toLowerCase(), lock.fenceOf(key)])),
      abortedBefore: trace.signal.aborted,
      backedAtEntry: this.isBacked(leases),
      beside: this.holds.filter((other) => !other.end && isTrusted(other.lock)),
      scopes,
      passed: this.holds.filter((other) =>
        other.scopes.some((scope) => scope.stage !== 'ended' && !mayEnter(trace, scope)),
      ),
    });
    this.holds.push(hold);
    this.onEntry();
    return hold;
  }

  private leave(hold: Hold): void {
    const { leases, lock } = hold;
    hold.end = { at: performance.now(), backed: this.isBacked(leases), trusted: isTrusted(lock) };
  }

  /** Whether each lease still runs, or would but for a deletion. */
  private isBacked(leases: Map<string, ModelLease>): boolean {
    return [...leases].every(
      ([key, lease]) =>
        lease.deleted || (this.store.current(key).includes(lease) && !lease.isReserved),
    );
  }
}

function scopesOf(step: Step, ancestors: Ancestors): ScopeTrace[] {
  const nearest =
    step.via === 'leader' || step.via === 'on call' ? undefined : ancestors.find(isScope);
  const scopes = nearest
    ? [nearest, ...nearest.within].filter(({ stage }) => stage === 'running')
    : [];
  if (step.via === 'scope' ? !step.isTransaction : !outlivesCaller(step, ancestors)) return scopes;
  return scopes.slice(scopes.findLastIndex((scope) => scope.step.isTransaction) + 1);
}

/** Whether it queues behind a running plain caller of its own, with no scope between them. */
function outlivesCaller({ keys }: CallStep, ancestors: Ancestors): boolean {
  const calls = ancestors.slice(0, ancestors.findIndex(isScope)).filter(isCall);
  return keys.some((key) => {
    const caller = calls.find(({ hold }) => hold!.leases.has(key.toLowerCase()));
    return (
      caller && !caller.hold!.end && !caller.step.options.reentrant && caller.hold!.fences.size > 0
    );
  });
}

/** A holder that outlives the body of its transaction still lets its own inner calls in. */
function mayEnter({ within, ancestors }: CallTrace, scope: ScopeTrace): boolean {
  const isInside = (call: CallTrace) => call.step.options.reentrant && call.within.includes(scope);
  return (
    within.includes(scope) ||
    (scope.stage === 'committing' && ancestors.filter(isCall).some(isInside))
  );
}

/** A handle hides its holder, but hands `assertHeld` on to it. */
function holderBehind(handle: LockHandle): Holder {
  const { prototype } = Holder;
  const original = Object.getOwnPropertyDescriptor(prototype, 'assertHeld')!;
  const callees: Holder[] = [];
  prototype.assertHeld = function (this: Holder) {
    callees.push(this);
  };
  handle.assertHeld();
  Object.defineProperty(prototype, 'assertHeld', original);
  return callees[0]!;
}

function isTrusted(lock: HeldLock): boolean {
  try {
    lock.assertHeld();
    return true;
  } catch {
    return false;
  }
}
