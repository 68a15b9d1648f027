import { ignore } from '../../common/ignore.js';
import { isSameShare } from '../../lock/store/share.js';
import type { AcquireAnswer, AcquireRequest, Failure } from '../../lock/store/store.js';
import { shareArguments } from '../format/values.js';
import type { Batch, Delay, Delivery, Request } from '../requests/operation.js';
import { Operation } from '../requests/operation.js';
import {
  ACQUIRE,
  LONGEST_PLACE,
  POLL_INTERVAL,
  SHORTEST_PLACE,
  USUAL_FENCES,
} from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';
import { RECHECK_INTERVAL, type AwaitedKeys } from './awaited-keys.js';
import { RedisLease, type Leases } from './redis-lease.js';
import type { WithdrawOperation } from './withdraw-operation.js';

interface Attempt {
  readonly wanted: AcquireRequest;
  /** A new one each time that it is sent. */
  token: string;
  /** The pause between rechecks for which it asked to keep a place. */
  pause: number;
}

type Acquisition = Request<Attempt, AcquireAnswer>;
type BusyKey = [index: number, recheckIn: number, ttl: number, reserved: number, goodFor: number];

const VALUES_PER_BUSY_KEY = 5;

/** A request is never sent twice with one token, so no reply can be mistaken for another. */
export class AcquireOperation extends Operation<Acquisition, Supervisor> {
  constructor(
    parts: Supervisor,
    private readonly awaited: AwaitedKeys,
    private readonly withdrawals: WithdrawOperation,
    private readonly leases: Leases,
  ) {
    super(parts);
  }

  submit(wanted: AcquireRequest, answer: (answer: AcquireAnswer) => void): void {
    this.awaited.unanswered++;
    this.send(
      wanted.key,
      { wanted, token: '', pause: 0 },
      this.parts.settings.redisTimeout,
      answer,
    );
  }

  override delayOn(server: Server): Delay | undefined {
    return this.parts.graces.whyGrantsWait(server);
  }

  override canJoin(one: Acquisition, other: Acquisition): boolean {
    const first = one.payload.wanted;
    const { wanted } = other.payload;
    return (
      isForOneHolder(first) &&
      isForOneHolder(wanted) &&
      first.duration === wanted.duration &&
      first.queue === wanted.queue &&
      isSameShare(first.share, wanted.share)
    );
  }

  /** Tokens and fences only have to differ for one key, so a batch shares them. */
  encode(batch: Batch<Acquisition>, server: Server): ScriptCall {
    const { wanted } = batch[0].payload;
    const { duration, queue, share } = wanted;
    const { pause } = this.awaited;
    const { layout, graces, confirmations } = this.parts;
    const token = layout.newToken();
    for (const { payload } of batch) {
      payload.token = token;
      payload.pause = pause;
    }
    const placeLasts = queue ? Math.min(Math.max(2 * pause, SHORTEST_PLACE), LONGEST_PLACE) : 0;
    const call = this.callOf(ACQUIRE, batch, server.history.eviction.needsBackup);
    const fences = mostFences(batch);
    const mayLoseBackup = graces.mayLoseBackup(server);
    call.args.push(token, String(duration), confirmations.lowestNextFence);
    // Each argument costs Redis time, so the usual values are left out.
    if (share || mayLoseBackup || fences > USUAL_FENCES || placeLasts !== SHORTEST_PLACE)
      call.args.push(String(fences), String(placeLasts));
    if (share || mayLoseBackup) call.args.push(...shareArguments(share), holdersArgument(wanted));
    if (mayLoseBackup) {
      const { stableCount, safeBackupSince } = server.history.eviction;
      call.args.push(String(graces.wholeLength(server)), stableCount, safeBackupSince);
    }
    return call;
  }

  answered(batch: Batch<Acquisition>, reply: unknown, delivery: Delivery): void {
    if (typeof reply === 'number') {
      if (reply > 0) return this.grant(batch, reply, delivery);
      const failure = this.parts.refusedForGrace(delivery.server, -reply);
      for (const acquisition of batch) this.fail(acquisition, failure);
      return;
    }
    const [fence, ...values] = reply as [number, ...number[]];
    if (values.length === 1) return this.grant(batch, fence, delivery, values[0]);
    const busy = new Map<Acquisition, BusyKey>();
    for (let at = 0; at < values.length; at += VALUES_PER_BUSY_KEY) {
      const busyKey = values.slice(at, at + VALUES_PER_BUSY_KEY) as BusyKey;
      busy.set(batch[busyKey[0]] as Acquisition, busyKey);
    }
    const granted = batch.filter((acquisition) => !busy.has(acquisition));
    if (granted.length > 0) this.grant(granted as Batch<Acquisition>, fence, delivery);
    for (const [acquisition, busyKey] of busy) this.refuse(acquisition, busyKey, delivery);
  }

  /** Each is sent again with a new token, but only once Redis has banned the old one. */
  override interrupted(batch: Batch<Acquisition>, cause: Error): Acquisition[] {
    for (const acquisition of batch) {
      const giveUpAt = (acquisition.giveUpAt ??= performance.now() + acquisition.retryFor);
      this.withdrawals.ban(acquisition.lockKey, acquisition.payload.token, (failure) => {
        if (failure || performance.now() >= giveUpAt)
          this.failed(acquisition, failure?.cause ?? cause);
        else this.parts.dispatcher.submit(this, acquisition);
      });
    }
    return [];
  }

  /** Some keys may have been granted, so each is released. */
  override rejected(batch: Batch<Acquisition>, cause: Error): void {
    for (const acquisition of batch) {
      const { wanted, token } = acquisition.payload;
      this.leases.releases.submit({ key: wanted.key, token, ttl: wanted.duration }, 0, ignore);
      this.failed(acquisition, cause);
    }
  }

  override failed(acquisition: Acquisition, cause: Error): void {
    const failure = this.parts.graces.failureIn(acquisition.slot);
    this.fail(acquisition, failure ?? { kind: 'failed', cause });
  }

  private fail({ lockKey, answer }: Acquisition, failure: Failure): void {
    this.awaited.unanswered--;
    this.awaited.refused(lockKey);
    answer({ ...failure, recheckIn: this.awaited.pause });
  }

  private refuse(
    { payload, answer }: Acquisition,
    [, lookIn, ttl, reserved, goodFor]: BusyKey,
    { sentAt }: Delivery,
  ): void {
    const { wanted, pause } = payload;
    const usualPause = this.parts.wakeUps.listening ? RECHECK_INTERVAL : POLL_INTERVAL;
    const recheckIn = Math.max(Math.min(lookIn, usualPause), pause);
    const expiresIn = ttl < 0 ? Infinity : ttl;
    const busy = { kind: 'busy', recheckIn, expiresIn, isReserved: reserved === 1 } as const;
    const dueAt = performance.now() + recheckIn;
    const place = { share: wanted.share, busy, pause, dueAt, goodUntil: sentAt + goodFor };
    this.awaited.unanswered--;
    this.awaited.refused(wanted.key, wanted.queue ? place : undefined);
    answer(busy);
  }

  private grant(granted: Batch<Acquisition>, fence: number, delivery: Delivery, holders = 1): void {
    const { token } = granted[0].payload;
    this.parts.confirmations.grant(delivery, fence, mostFences(granted), (confirmation) => {
      if (confirmation.kind === 'failed') return this.rejected(granted, confirmation.cause);
      for (const { lockKey, payload, answer } of granted) {
        this.awaited.unanswered--;
        this.awaited.remove(lockKey);
        // A negative count says that the holders have joined the lease that the request named.
        if (holders < 0) answer(joined(payload.wanted, -holders, delivery));
        else
          answer(new RedisLease(payload.wanted, token, fence, holders, confirmation, this.leases));
      }
    });
  }
}

/**
 * Adds the new holders' permits to the lease, unless a later renewal has overtaken the request.
 * That renewal may have gone to a new server, which lacks the permits, so the engine asks again.
 */
function joined(
  { joins, share }: AcquireRequest,
  holders: number,
  { sentAt }: Delivery,
): AcquireAnswer {
  if (!(joins?.lease instanceof RedisLease) || joins.lease.confirmedAt > sentAt)
    return { kind: 'joined', holders: 0 };
  const { count, version } = joins.permits;
  joins.lease.setPermits({ count: count + holders * (share?.weight ?? 1), version });
  return { kind: 'joined', holders };
}

function isForOneHolder({ holders, joins }: AcquireRequest): boolean {
  return holders === 1 && joins === undefined;
}

function holdersArgument({ holders, joins }: AcquireRequest): string {
  if (!joins) return String(holders);
  return `${holders} ${joins.lease.token} ${joins.permits.version} ${joins.permits.count}`;
}

function mostFences(batch: readonly Acquisition[]): number {
  let most = 1;
  for (const { payload } of batch) most = Math.max(most, payload.wanted.fences);
  return most;
}
