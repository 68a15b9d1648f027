import type { AcquireAnswer, AcquireRequest } from '../../lock/store.js';
import { RECHECK_INTERVAL } from '../../lock/store.js';
import type { Batch, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { GLANCE, POLL_INTERVAL } from '../scripts/scripts.js';
import type { Supervisor } from '../session/supervisor.js';
import type { AcquireLane, RedisBusy } from './acquire-lane.js';

const SLOW_RECHECK = 2 * RECHECK_INTERVAL;

class Glance extends Request {
  constructor(
    { layout, settings }: Supervisor,
    readonly wanted: AcquireRequest,
    readonly before: RedisBusy,
    readonly answer: (answer: AcquireAnswer) => void,
  ) {
    super(layout, wanted.key, settings.redisTimeout);
  }
}

/**
 * The rechecks of a process that is far back in a queue. It only looks whether the key is still held,
 * which costs Redis the same however long the queue is. If it is not, it asks in full.
 */
export class GlanceLane extends Lane<Glance> {
  constructor(
    private readonly supervisor: Supervisor,
    private readonly acquisitions: AcquireLane,
  ) {
    super(supervisor.layout);
  }

  submit(wanted: AcquireRequest, answer: (answer: AcquireAnswer) => void): void {
    const before = wanted.recheckOf as RedisBusy | undefined;
    if (!before || performance.now() >= before.glanceUntil)
      this.acquisitions.submit(wanted, answer);
    else
      this.supervisor.dispatcher.submit(this, new Glance(this.supervisor, wanted, before, answer));
  }

  encode(batch: Batch<Glance>): ScriptCall {
    return this.callOf(GLANCE, batch, false);
  }

  answered(batch: Batch<Glance>, reply: unknown): void {
    const now = performance.now();
    for (const [index, { wanted, before, answer }] of batch.entries()) {
      const expiresIn = (reply as number[])[index] ?? -1;
      if (expiresIn < 0) this.acquisitions.submit(wanted, answer);
      else answer({ ...before, recheckIn: this.pause(before.glanceUntil - now), expiresIn });
    }
  }

  failed({ answer }: Glance, cause: Error): void {
    answer({ kind: 'failed', cause });
  }

  /** The longer a place lasts, the more processes are ahead, of which one will notice a stall first. */
  private pause(placeLasts: number): number {
    if (!this.supervisor.wakeUps.listening) return POLL_INTERVAL;
    return placeLasts > 2 * SLOW_RECHECK ? SLOW_RECHECK : RECHECK_INTERVAL;
  }
}
