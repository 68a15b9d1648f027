import { GONE } from '../../lock/store/store.js';
import { withPermits } from '../format/values.js';
import type { ConfirmedLease, Renewal, RenewAnswer } from '../loss/confirmations.js';
import type { TakeBackLane } from '../loss/take-back-lane.js';
import { Lane, type Batch, type Delay, type Delivery } from '../requests/lane.js';
import { RENEW } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

const MOVING = new Error('The key is missing, and its slot is migrating');

export class RenewLane extends Lane<Renewal, Supervisor> {
  override readonly waitsForWrites = true;

  constructor(
    session: Supervisor,
    private readonly takeBacks: TakeBackLane,
  ) {
    super(session);
  }

  submit(lease: ConfirmedLease, duration: number, answer: (answer: RenewAnswer) => void): void {
    this.send(lease.key, { lease, duration }, lease.ttl, answer);
  }

  override delayOn(server: Server): Delay | undefined {
    return this.session.graces.whyRenewalsWait(server);
  }

  override canJoin(first: Renewal, renewal: Renewal): boolean {
    return first.ask.duration === renewal.ask.duration;
  }

  encode(batch: Batch<Renewal>, server: Server): ScriptCall {
    const { ask, isAlone } = batch[0];
    const call = this.callOf(RENEW, batch, server.history.eviction.needsLedger && !isAlone);
    call.args.push(String(ask.duration), ...batch.map((one) => withPermits(one.ask.lease)));
    return call;
  }

  answered(batch: Batch<Renewal>, reply: unknown, delivery: Delivery): void {
    const [serverTime, ...indexes] = reply as [number, ...number[]];
    const gone = indexes.flatMap((index) => batch[index] ?? []);
    const renewed = gone.length === 0 ? batch : batch.filter((renewal) => !gone.includes(renewal));
    this.session.confirmations.renew(delivery, serverTime, renewed);
    for (const { ask, answer, isAlone } of gone) {
      const { lease, duration } = ask;
      if (!lease.isHeld) answer(GONE);
      else if (isAlone && delivery.server.history.eviction.needsLedger)
        answer({ kind: 'failed', cause: MOVING });
      else this.takeBacks.forHolder(lease, lease.token, duration, delivery, answer);
    }
  }

  /** Alone, a renewal leaves the ledger out, which may be on the other node. */
  override split(): 'goes alone' {
    return 'goes alone';
  }
}
