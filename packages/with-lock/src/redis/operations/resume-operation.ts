import { ignore } from '../../common/ignore.js';
import type { Failure, ResumeAnswer, ResumeRequest } from '../../lock/store/store.js';
import { digestOf } from '../../lock/store/ticket.js';
import { TICKET_PREFIX } from '../format/values.js';
import type { Batch, Delay, Delivery, Request } from '../requests/operation.js';
import { Operation } from '../requests/operation.js';
import { RESUME } from '../scripts/scripts.js';
import type { ScriptCall, Server } from '../servers/server.js';
import type { Supervisor } from '../supervisor/supervisor.js';
import { RedisLease, type Leases } from './redis-lease.js';

/** It stands before the digest in the token of a swap that may yet be undone. */
const REVOCABLE_FLAG = '.r';

/** The second step of a resume. The first reads the ticket's end, which the swap overwrites. */
interface Swap {
  readonly token: string;
  readonly ticketEndsAt: number;
}

type Resumption = Request<{ wanted: ResumeRequest; swap: Swap | undefined }, ResumeAnswer>;

/** Swaps tickets for leases. It is a grant, and so waits for a grace. */
export class ResumeOperation extends Operation<Resumption, Supervisor> {
  constructor(
    parts: Supervisor,
    private readonly leases: Leases,
  ) {
    super(parts);
  }

  submit(wanted: ResumeRequest, answer: (answer: ResumeAnswer) => void, swap?: Swap): void {
    this.send(wanted.key, { wanted, swap }, this.parts.settings.redisTimeout, answer);
  }

  override delayOn(server: Server): Delay | undefined {
    return this.parts.graces.whyGrantsWait(server);
  }

  override canJoin(): boolean {
    return false;
  }

  encode(batch: Batch<Resumption>, server: Server): ScriptCall {
    const { wanted, swap } = batch[0].payload;
    const token = swap?.token ?? '';
    const { lowestNextFence } = this.parts.confirmations;
    const call = this.callOf(RESUME, batch, true);
    call.args.push(TICKET_PREFIX + wanted.secret, token, String(wanted.duration), lowestNextFence);
    call.args.push(server.history.eviction.needsBackup ? '1' : '0');
    return call;
  }

  answered([resumption]: Batch<Resumption>, reply: unknown, delivery: Delivery): void {
    const { payload, answer } = resumption;
    const { wanted, swap } = payload;
    // The token of a swap ends in this, so that a rival can tell it from any other holder.
    const suffix = `.${digestOf(wanted.secret)}`;
    if (typeof reply === 'string') {
      if (!reply.endsWith(suffix)) return answer({ kind: 'refused', heldBy: reply || undefined });
      return answer({ kind: 'taken', isRevocable: reply.endsWith(REVOCABLE_FLAG + suffix) });
    }
    if (Array.isArray(reply)) {
      const ticketEndsAt = delivery.sentAt + Number(reply[0]);
      return this.submit(wanted, answer, {
        token: this.parts.layout.newToken() + (wanted.isRevocable ? REVOCABLE_FLAG : '') + suffix,
        ticketEndsAt,
      });
    }
    const fence = Number(reply);
    if (fence < 0 || !swap)
      return this.undo(resumption, this.parts.refusedForGrace(delivery.server, -fence));
    this.parts.confirmations.grant(delivery, fence, 1, (confirmation) => {
      if (confirmation.kind === 'failed') return this.undo(resumption, confirmation);
      const lease = new RedisLease(wanted, swap.token, fence, 1, confirmation, this.leases);
      answer({ kind: 'resumed', lease, ticketEndsAt: swap.ticketEndsAt });
    });
  }

  override failed(resumption: Resumption, cause: Error): void {
    const failure = this.parts.graces.failureIn(resumption.slot);
    this.undo(resumption, failure ?? { kind: 'failed', cause });
  }

  /**
   * A swap that seems to fail may have spent the ticket. So its token is released back to the
   * ticket.
   */
  private undo({ payload: { wanted, swap }, answer }: Resumption, failure: Failure): void {
    const { key, secret } = wanted;
    const timeLeft = swap ? Math.ceil(swap.ticketEndsAt - performance.now()) : 0;
    if (swap && timeLeft > 0)
      this.leases.releases.submit(
        { key, token: swap.token, ttl: timeLeft, secret },
        timeLeft,
        ignore,
      );
    answer(failure);
  }
}
