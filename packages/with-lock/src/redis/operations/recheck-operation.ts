import type { AcquireAnswer, AcquireRequest } from '../../lock/store/store.js';
import { Operation, type Batch, type Request } from '../requests/operation.js';
import { POLL_INTERVAL, RECHECK } from '../scripts/scripts.js';
import type { ScriptCall } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';
import type { AcquireOperation } from './acquire-operation.js';
import { RECHECK_INTERVAL, type Place } from './awaited-keys.js';

const SLOW_RECHECK = 2 * RECHECK_INTERVAL;

type Recheck = Request<{ wanted: AcquireRequest; place: Place }, AcquireAnswer>;

/**
 * The rechecks of a process that is far back in a queue. It only looks whether the key is still held,
 * which costs Redis the same however long the queue is. If it is not, it asks in full.
 */
export class RecheckOperation extends Operation<Recheck, Supervisor> {
  constructor(
    parts: Supervisor,
    private readonly acquisitions: AcquireOperation,
  ) {
    super(parts);
  }

  submit(wanted: AcquireRequest, place: Place, answer: (answer: AcquireAnswer) => void): void {
    this.send(wanted.key, { wanted, place }, this.parts.settings.redisTimeout, answer);
  }

  encode(batch: Batch<Recheck>): ScriptCall {
    return this.callOf(RECHECK, batch, false);
  }

  answered(batch: Batch<Recheck>, reply: unknown): void {
    const now = performance.now();
    for (const [index, { payload, answer }] of batch.entries()) {
      const { wanted, place } = payload;
      const expiresIn = (reply as number[])[index] ?? -1;
      if (expiresIn < 0) {
        this.acquisitions.submit(wanted, answer);
        continue;
      }
      const recheckIn = Math.max(this.usualPause(place.goodUntil - now), place.pause);
      place.dueAt = now + recheckIn;
      answer({ ...place.busy, recheckIn, expiresIn });
    }
  }

  override failed({ payload: { place }, answer }: Recheck, cause: Error): void {
    place.goodUntil = 0;
    answer({ kind: 'failed', cause, recheckIn: place.pause });
  }

  /** A process with a long place rechecks less often. It has many ahead, which notice a stall first. */
  private usualPause(placeLasts: number): number {
    if (!this.parts.wakeUps.listening) return POLL_INTERVAL;
    return placeLasts > 2 * SLOW_RECHECK ? SLOW_RECHECK : RECHECK_INTERVAL;
  }
}
