import type { LeaseId, RenewAnswer } from '../../lock/store.js';
import { GONE } from '../../lock/store.js';
import type { Layout } from '../format/layout.js';
import { withPlaces } from '../format/values.js';
import type { TakeBackLane } from '../loss/take-back-lane.js';
import type { Batch, Delivery, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { RENEW } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

const MOVING = new Error('The key is missing, and its slot is migrating');

class Renewal extends Request<RenewAnswer> {
  constructor(
    layout: Layout,
    readonly lease: LeaseId,
    readonly duration: number,
    answer: (answer: RenewAnswer) => void,
  ) {
    super(layout, lease.key, lease.ttl, answer);
  }
}

export class RenewLane extends Lane<Renewal> {
  override readonly waitsForWrites = true;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly takeBacks: TakeBackLane,
  ) {
    super(supervisor.layout);
  }

  submit(lease: LeaseId, duration: number, answer: (answer: RenewAnswer) => void): void {
    this.supervisor.dispatcher.submit(this, new Renewal(this.layout, lease, duration, answer));
  }

  override canJoin(first: Renewal, renewal: Renewal): boolean {
    return first.duration === renewal.duration;
  }

  encode(batch: Batch<Renewal>, server: Server): ScriptCall {
    const { duration, isAlone } = batch[0];
    const call = this.callOf(
      RENEW,
      batch,
      this.supervisor.histories.needsLedger(server) && !isAlone,
    );
    call.args.push(String(duration));
    for (const { lease } of batch) call.args.push(withPlaces(lease));
    return call;
  }

  answered(batch: Batch<Renewal>, reply: unknown, delivery: Delivery): void {
    const [serverTime, ...indexes] = reply as [number, ...number[]];
    const gone = indexes.flatMap((index) => batch[index] ?? []);
    const renewed = gone.length === 0 ? batch : batch.filter((renewal) => !gone.includes(renewal));
    this.supervisor.confirmations.renew(delivery, serverTime, renewed);
    for (const { lease, duration, answer, isAlone } of gone) {
      if (!lease.isHeld) answer(GONE);
      else if (isAlone && this.supervisor.histories.needsLedger(delivery.server))
        answer({ kind: 'failed', cause: MOVING });
      else this.takeBacks.forHolder(lease, lease.token, duration, delivery, answer);
    }
  }

  /** Alone, a renewal leaves the ledger out, which may be on the other node. */
  override split(): 'goes alone' {
    return 'goes alone';
  }
}
