import { GONE, type Failure } from '../../lock/store/store.js';
import type { LeaseRecord } from '../format/lease.js';
import type { Epoch } from '../history/epoch.js';
import type { SafePeriod } from '../history/membership.js';
import type { Dispatcher } from '../requests/dispatcher.js';
import type { Delivery, Request } from '../requests/operation.js';
import type { Confirmed } from '../servers/server.js';
import type { Topology } from '../servers/topology.js';

/** A grant or a renewal, with what is needed to take its lease back. */
export interface Confirmation {
  readonly kind: 'done';
  /** The lease runs from no earlier than this. */
  readonly sentAt: number;
  readonly answeredAt: number;
  readonly epoch: Epoch;
  /** There is none if the app was on no member list of that server. */
  readonly safePeriod: SafePeriod | undefined;
  /** The server's clock when it made it. */
  readonly serverTime: number;
}

export interface ConfirmedLease extends LeaseRecord {
  /** Its latest grant or renewal. */
  readonly confirmation: Confirmation;
  /** False once it is released or abandoned. An earlier renewal must not bring it back then. */
  readonly isHeld: boolean;
}

export type RenewAnswer = Confirmation | typeof GONE | Failure;

export interface RenewalOfLease {
  readonly lease: ConfirmedLease;
  /** 0 for a lease that ends here. */
  readonly duration: number;
}

export type Renewal = Request<RenewalOfLease, RenewAnswer>;

/** Decides whether what a server has just granted or renewed counts. */
export class Confirmations {
  /** Keeps our fences rising even if Redis loses its highest fence while its clock is behind that. */
  private nextFence = 0;

  constructor(
    private readonly topology: Topology,
    private readonly dispatcher: Dispatcher,
    private readonly confirmReplicas: number,
  ) {}

  /** It is written in two halves, because V8 turns small integers into text much faster. */
  get lowestNextFence(): string {
    const high = Math.floor(this.nextFence / 1e8);
    return `${high}${String(this.nextFence - high * 1e8).padStart(8, '0')}`;
  }

  /** @param fences How many the server has reserved, from `fence` on. */
  grant(
    delivery: Delivery,
    fence: number,
    fences: number,
    answer: (answer: Confirmation | Failure) => void,
  ): void {
    this.nextFence = Math.max(this.nextFence, fence + fences);
    this.confirm(delivery, fence, answer);
  }

  /** Answers the renewals that the server has made at that time of its clock. */
  renew(delivery: Delivery, serverTime: number, renewals: readonly Renewal[]): void {
    const { epoch } = delivery.server.history;
    if (renewals.length === 0) return;
    this.confirm(delivery, serverTime, (outcome) => {
      for (const { payload, answer } of renewals)
        answer(payload.duration > 0 && !this.mayCarryOver(payload.lease, epoch) ? GONE : outcome);
    });
  }

  mayCarryOver(lease: ConfirmedLease, to: Epoch): boolean {
    const { epoch, sentAt } = lease.confirmation;
    return to.acceptsLeaseOf(epoch, sentAt + lease.ttl, this.topology.overlap);
  }

  private confirm(
    { server, sentAt }: Delivery,
    serverTime: number,
    answer: (outcome: Confirmation | Failure) => void,
  ): void {
    const { epoch, membership } = server.history;
    const { safePeriod } = membership;
    // A grant that nobody wants any more is given back in its answer, so a close must wait for that.
    this.dispatcher.beginFollowUp();
    const confirmed: Confirmed = (cause) => {
      if (!cause && sentAt > epoch.usedAt) epoch.usedAt = sentAt;
      answer(
        cause
          ? { kind: 'failed', cause }
          : { kind: 'done', sentAt, answeredAt: performance.now(), epoch, safePeriod, serverTime },
      );
      this.dispatcher.endFollowUp();
    };
    if (this.confirmReplicas === 0) return this.topology.provePrimary(server, confirmed);
    server.awaitReplicas(this.confirmReplicas, server.socket, (failure) =>
      failure ? confirmed(failure) : this.topology.provePrimary(server, confirmed),
    );
  }
}
