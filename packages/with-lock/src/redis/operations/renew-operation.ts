import { GONE } from '../../lock/store/store.js';
import { withPermits } from '../format/values.js';
import type { ConfirmedLease, Renewal, RenewAnswer } from '../loss/confirmations.js';
import type { TakeBackOperation } from '../loss/take-back-operation.js';
import { Operation, type Batch, type Delay, type Delivery } from '../requests/operation.js';
import { RENEW } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';

const MOVING = new Error('The key is missing, and its slot is migrating');

export class RenewOperation extends Operation<Renewal, Supervisor> {
  override readonly waitsForWrites = true;

  constructor(
    parts: Supervisor,
    private readonly takeBacks: TakeBackOperation,
  ) {
    super(parts);
  }

  submit(lease: ConfirmedLease, duration: number, answer: (answer: RenewAnswer) => void): void {
    this.send(lease.key, { lease, duration }, lease.ttl, answer);
  }

  override delayOn(server: Server): Delay | undefined {
    return this.parts.graces.whyRenewalsWait(server);
  }

  override canJoin(first: Renewal, renewal: Renewal): boolean {
    return first.payload.duration === renewal.payload.duration;
  }

  encode(batch: Batch<Renewal>, server: Server): ScriptCall {
    const { payload, isAlone } = batch[0];
    const call = this.callOf(RENEW, batch, server.history.eviction.needsBackup && !isAlone);
    call.args.push(String(payload.duration), ...batch.map((one) => withPermits(one.payload.lease)));
    return call;
  }

  answered(batch: Batch<Renewal>, reply: unknown, delivery: Delivery): void {
    const [serverTime, ...indexes] = reply as [number, ...number[]];
    const gone = indexes.flatMap((index) => batch[index] ?? []);
    const renewed = gone.length === 0 ? batch : batch.filter((renewal) => !gone.includes(renewal));
    this.parts.confirmations.renew(delivery, serverTime, renewed);
    for (const { payload, answer, isAlone } of gone) {
      const { lease, duration } = payload;
      if (!lease.isHeld) answer(GONE);
      else if (isAlone && delivery.server.history.eviction.needsBackup)
        answer({ kind: 'failed', cause: MOVING });
      else this.takeBacks.forHolder(lease, lease.token, duration, delivery, answer);
    }
  }

  /** A renewal that goes alone leaves out the lease backup, which may be on the other node. */
  override split(): 'goes alone' {
    return 'goes alone';
  }
}
