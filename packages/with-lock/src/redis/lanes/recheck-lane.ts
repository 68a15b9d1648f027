import type { AcquireAnswer, AcquireRequest } from '../../lock/store/store.js';
import { Lane, type Batch, type Request } from '../requests/lane.js';
import { POLL_INTERVAL, RECHECK } from '../scripts/scripts.js';
import type { ScriptCall } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';
import type { AcquireLane } from './acquire-lane.js';
import { RECHECK_INTERVAL, type Place } from './awaited-keys.js';

const SLOW_RECHECK = 2 * RECHECK_INTERVAL;

type Recheck = Request<{ wanted: AcquireRequest; place: Place }, AcquireAnswer>;

/**
 * The rechecks of a process that is far back in a queue. It only looks whether the key is still held,
 * which costs Redis the same however long the queue is. If it is not, it asks in full.
 */
export class RecheckLane extends Lane<Recheck, Supervisor> {
  constructor(
    session: Supervisor,
    private readonly acquisitions: AcquireLane,
  ) {
    super(session);
  }

  submit(wanted: AcquireRequest, place: Place, answer: (answer: AcquireAnswer) => void): void {
    this.send(wanted.key, { wanted, place }, this.session.settings.redisTimeout, answer);
  }

  encode(batch: Batch<Recheck>): ScriptCall {
    return this.callOf(RECHECK, batch, false);
  }

  answered(batch: Batch<Recheck>, reply: unknown): void {
    const now = performance.now();
    for (const [index, { ask, answer }] of batch.entries()) {
      const { wanted, place } = ask;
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

  override failed({ ask: { place }, answer }: Recheck, cause: Error): void {
    place.goodUntil = 0;
    answer({ kind: 'failed', cause, recheckIn: place.pause });
  }

  /** The longer a place lasts, the more processes are ahead, of which one will notice a stall first. */
  private usualPause(placeLasts: number): number {
    if (!this.session.wakeUps.listening) return POLL_INTERVAL;
    return placeLasts > 2 * SLOW_RECHECK ? SLOW_RECHECK : RECHECK_INTERVAL;
  }
}
