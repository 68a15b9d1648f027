import { ignore } from '../../ignore.js';
import { isSameShare } from '../../lock/share.js';
import type { AcquireAnswer, AcquireRequest, Busy } from '../../lock/store.js';
import { RECHECK_INTERVAL } from '../../lock/store.js';
import { shareArguments } from '../format/values.js';
import type { Batch, Delivery, Holdup, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { ACQUIRE, LONGEST_PLACE, POLL_INTERVAL, SHORTEST_PLACE } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';
import type { ReleaseLane } from './release-lane.js';
import type { WithdrawLane } from './withdraw-lane.js';

/** Until then the process has its place, and a glance at the key will do for a recheck. */
export interface RedisBusy extends Busy {
  readonly glanceUntil: number;
}

class Acquisition extends Request {
  /** That of its latest try. */
  token = '';

  constructor(
    { layout, settings }: Supervisor,
    readonly wanted: AcquireRequest,
    readonly answer: (answer: AcquireAnswer) => void,
  ) {
    super(layout, wanted.key, settings.redisTimeout);
  }
}

type BusyKey = [index: number, recheckIn: number, ttl: number, resting: number, glanceFor: number];

const VALUES_PER_BUSY_KEY = 5;

/** A request is never sent twice with one token, so no reply can be mistaken for another. */
export class AcquireLane extends Lane<Acquisition> {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly withdrawals: WithdrawLane,
    private readonly releases: ReleaseLane,
  ) {
    super(supervisor.layout);
  }

  submit(wanted: AcquireRequest, answer: (answer: AcquireAnswer) => void): void {
    const { supervisor } = this;
    supervisor.dispatcher.submit(this, new Acquisition(supervisor, wanted, answer), wanted.inList);
  }

  override holdup(server: Server): Holdup | undefined {
    return this.supervisor.graces.whyGrantsWait(server);
  }

  override canJoin({ wanted: first }: Acquisition, { wanted }: Acquisition): boolean {
    return (
      isForOneHolder(first) &&
      isForOneHolder(wanted) &&
      first.duration === wanted.duration &&
      first.queue === wanted.queue &&
      first.shortestPause === wanted.shortestPause &&
      isSameShare(first.share, wanted.share)
    );
  }

  /** Tokens and fences only have to differ for one key, so a batch shares them. */
  encode(batch: Batch<Acquisition>, server: Server): ScriptCall {
    const { duration, queue, share, shortestPause } = batch[0].wanted;
    const { graces, confirmations } = this.supervisor;
    const token = this.layout.newToken();
    for (const acquisition of batch) acquisition.token = token;
    const place = queue ? Math.min(Math.max(2 * shortestPause, SHORTEST_PLACE), LONGEST_PLACE) : 0;
    const call = this.callOf(ACQUIRE, batch, this.supervisor.histories.needsLedger(server));
    call.args.push(
      token,
      String(duration),
      String(mostFences(batch)),
      confirmations.lowestNextFence,
      String(place),
    );
    const guardsLedger = graces.guardsLedgerOf(server);
    if (share || guardsLedger) call.args.push(...shareArguments(share), wishOf(batch[0].wanted));
    if (guardsLedger) {
      const { oldCount, clearedSince } = this.supervisor.histories.of(server).eviction;
      call.args.push(String(graces.wholeLength(server)), oldCount, clearedSince);
    }
    return call;
  }

  answered(batch: Batch<Acquisition>, reply: unknown, delivery: Delivery): void {
    if (typeof reply === 'number') {
      if (reply > 0) return this.grant(batch, reply, delivery);
      const failure = this.supervisor.refusedForGrace(delivery.server, -reply);
      for (const { answer } of batch) answer(failure);
      return;
    }
    const [fence, ...values] = reply as [number, ...number[]];
    if (values.length === 1) return this.grant(batch, fence, delivery, values[0]);
    const longestPause = this.supervisor.wakeUps.listening ? RECHECK_INTERVAL : POLL_INTERVAL;
    const busy = new Map<Acquisition, RedisBusy>();
    for (let at = 0; at < values.length; at += VALUES_PER_BUSY_KEY) {
      const [index, recheckIn, ttl, resting, glanceFor] = values.slice(
        at,
        at + VALUES_PER_BUSY_KEY,
      ) as BusyKey;
      busy.set(batch[index] as Acquisition, {
        kind: 'busy',
        recheckIn: Math.min(recheckIn, longestPause),
        expiresIn: ttl < 0 ? Infinity : ttl,
        resting: resting === 1,
        glanceUntil: delivery.sentAt + glanceFor,
      });
    }
    const granted = batch.filter((acquisition) => !busy.has(acquisition));
    if (granted.length > 0) this.grant(granted as Batch<Acquisition>, fence, delivery);
    for (const [{ answer }, refusal] of busy) answer(refusal);
  }

  /** Each starts over, but only once Redis has made sure that the old token holds nothing. */
  override interrupted(batch: Batch<Acquisition>, cause: Error): Acquisition[] {
    for (const acquisition of batch) {
      const giveUpAt = (acquisition.giveUpAt ??= performance.now() + acquisition.patience);
      this.withdrawals.bar(acquisition.wanted.key, acquisition.token, (failure) => {
        if (failure || performance.now() >= giveUpAt) this.failed(acquisition, failure ?? cause);
        else this.supervisor.dispatcher.submit(this, acquisition);
      });
    }
    return [];
  }

  /** Some keys may have been granted, so each is released. */
  override rejected(batch: Batch<Acquisition>, cause: Error): void {
    for (const acquisition of batch) {
      const { wanted, token } = acquisition;
      this.releases.submit({ key: wanted.key, token, ttl: wanted.duration }, 0, ignore);
      this.failed(acquisition, cause);
    }
  }

  failed({ answer, slot }: Acquisition, cause: Error): void {
    answer(this.supervisor.graces.failureIn(slot) ?? { kind: 'failed', cause });
  }

  private grant(
    granted: Batch<Acquisition>,
    fence: number,
    delivery: Delivery,
    holders?: number,
  ): void {
    const { token } = granted[0];
    this.supervisor.confirmations.grant(delivery, token, fence, mostFences(granted), (grant) => {
      if (grant.kind === 'failed') return this.rejected(granted, grant.cause);
      if (holders === undefined) for (const { answer } of granted) answer(grant);
      else if (holders > 0) granted[0].answer({ ...grant, holders });
      else
        granted[0].answer({
          ...grant,
          token: granted[0].wanted.joins?.token ?? token,
          holders: -holders,
        });
    });
  }
}

function isForOneHolder({ holders, joins }: AcquireRequest): boolean {
  return holders === 1 && joins === undefined;
}

function wishOf({ holders, joins }: AcquireRequest): string {
  return joins ? `${holders} ${joins.token} ${joins.version} ${joins.places}` : String(holders);
}

function mostFences(batch: readonly Acquisition[]): number {
  let most = 1;
  for (const { wanted } of batch) if (wanted.fences > most) most = wanted.fences;
  return most;
}
