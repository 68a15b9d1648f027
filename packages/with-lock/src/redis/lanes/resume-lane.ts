import type { ResumeAnswer, ResumeRequest } from '../../lock/store.js';
import { TICKET_MARK } from '../format/values.js';
import { graceFailure } from '../loss/graces.js';
import type { Batch, Delivery, Holdup, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { RESUME } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Supervisor } from '../session/supervisor.js';

/** What all tries of one call share, since a try that seems to fail may have spent the ticket. */
interface Swap {
  readonly token: string;
  /** Read before the swap, which overwrites it, and whose reply may be lost. */
  ticketEndsAt: number | undefined;
}

class Resumption extends Request {
  constructor(
    { layout, settings }: Supervisor,
    readonly wanted: ResumeRequest,
    readonly swap: Swap,
    readonly answer: (answer: ResumeAnswer) => void,
  ) {
    super(layout, wanted.key, settings.redisTimeout);
  }
}

/** Swaps tickets for leases. It is a grant, and so waits for a grace. */
export class ResumeLane extends Lane<Resumption> {
  private readonly swaps = new WeakMap<ResumeRequest, Swap>();

  constructor(private readonly supervisor: Supervisor) {
    super(supervisor.layout);
  }

  submit(wanted: ResumeRequest, answer: (answer: ResumeAnswer) => void): void {
    const swap = this.swaps.get(wanted) ?? {
      token: this.layout.newToken(),
      ticketEndsAt: undefined,
    };
    this.swaps.set(wanted, swap);
    this.supervisor.dispatcher.submit(this, new Resumption(this.supervisor, wanted, swap, answer));
  }

  override holdup(server: Server): Holdup | undefined {
    return this.supervisor.graces.holdupOfGrants(server);
  }

  override canJoin(): boolean {
    return false;
  }

  encode(batch: Batch<Resumption>, server: Server): ScriptCall {
    const { wanted, swap } = batch[0];
    const token = swap.ticketEndsAt === undefined ? '' : swap.token;
    const { lowestNextFence } = this.supervisor.confirmations;
    const call = this.callOf(RESUME, batch, true);
    call.args.push(TICKET_MARK + wanted.secret, token, String(wanted.duration), lowestNextFence);
    call.args.push(this.supervisor.eras.needsLedger(server) ? '1' : '0');
    return call;
  }

  answered(
    [{ wanted, swap, answer }]: Batch<Resumption>,
    reply: unknown,
    delivery: Delivery,
  ): void {
    if (typeof reply === 'string') return answer({ kind: 'refused', heldBy: reply || undefined });
    if (Array.isArray(reply)) {
      swap.ticketEndsAt = delivery.sentAt + Number(reply[0]);
      return this.submit(wanted, answer);
    }
    const { token, ticketEndsAt = 0 } = swap;
    const fence = Number(reply);
    if (fence < 0) return answer(graceFailure(-fence));
    this.supervisor.confirmations.grant(delivery, token, fence, 1, (grant) =>
      answer(grant.kind === 'granted' ? { ...grant, ticketEndsAt } : grant),
    );
  }

  failed({ answer, slot }: Resumption, cause: Error): void {
    answer(this.supervisor.graces.failureIn(slot) ?? { kind: 'failed', cause });
  }
}
