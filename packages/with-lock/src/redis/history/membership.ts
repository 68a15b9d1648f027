import type { MemberReport, HeartbeatReply, LastHeartbeat, ListMemory } from './messages.js';

/** The server's clock may run this much faster than ours. */
const DRIFT = 0.01;

/**
 * The time in which no grace can end without this app, so its leases are safe even if Redis loses
 * them. Leases share the object, so one heartbeat prolongs it for all of them, for as long as the
 * member list stays the same.
 */
export interface SafePeriod {
  until: number;
  /** How many leases have it that are held, or whose release is unanswered. */
  leases: number;
}

interface LastReply {
  readonly reply: HeartbeatReply;
  readonly slot: number;
  readonly receivedAt: number;
  /** When the app's entry now ends, on the server's clock. It is 0 once the app has left. */
  ends: number;
}

/** This app's entry on the member list of a primary and its successors. Times are on our own clock. */
export class Membership {
  /**
   * The period that a lease gets if it is confirmed now. It is made at a list's first reply, and is
   * empty until the app is acknowledged.
   */
  safePeriod: SafePeriod | undefined;
  /**
   * The periods of earlier lists. A lease that still has one has not been renewed on the present
   * list.
   */
  private formerPeriods: SafePeriod[] = [];
  private acknowledged = { until: -Infinity, goodFor: 0 };
  /** What the app last read on a complete list. After a loss, it checks in with this. */
  private memory: { readonly read: ListMemory; readonly until: number } | undefined;
  private last: LastReply | undefined;

  /** The slot of the member list that the app is on, if it is on one. */
  get slot(): number | undefined {
    return this.last?.ends ? this.last.slot : undefined;
  }

  get isAcknowledged(): boolean {
    return this.safePeriod !== undefined && this.safePeriod.until > -Infinity;
  }

  /** Nothing once the app's entry on that member list may have expired. */
  get remembered(): ListMemory | undefined {
    const { memory } = this;
    return memory && performance.now() < memory.until ? memory.read : undefined;
  }

  get longestGrace(): number | undefined {
    return this.memory?.read.longestGrace;
  }

  /** Whether the member list has been replaced, and the app has yet to check in at the new one. */
  get owesCheckIn(): boolean {
    const { remembered, last } = this;
    if (!remembered || !last) return false;
    return (
      remembered.listName !== last.reply.listName &&
      !last.reply.isComplete &&
      !last.reply.hasCheckedIn
    );
  }

  lastHeartbeatIn(slot: number): LastHeartbeat | undefined {
    const { last } = this;
    if (last?.slot !== slot) return undefined;
    return { listName: last.reply.listName, seen: last.reply.now, ends: last.ends };
  }

  report(slot: number, overlap: number): MemberReport {
    const now = performance.now();
    const { last, acknowledged } = this;
    return {
      // The app says that it is acknowledged only if that outlasts the overlap. For so long, a
      // replaced primary may still show others a list from which this app has expired.
      acknowledgedFor: acknowledged.until > now + overlap ? acknowledged.goodFor : 0,
      memory: this.remembered,
      checkIn: last?.slot === slot && this.owesCheckIn ? this.checkIn() : undefined,
    };
  }

  /**
   * Records the reply to a heartbeat. Gives whether a new safe period has begun, which a lease gets
   * only by being renewed.
   *
   * @param lasts For how long the app's entry lasts, or 0 if it has left.
   */
  replied(reply: HeartbeatReply, slot: number, lasts: number): boolean {
    const before = this.last?.reply;
    this.last = { reply, slot, receivedAt: performance.now(), ends: lasts && reply.now + lasts };
    if (reply.listName !== before?.listName || reply.joined !== before.joined) this.endSafePeriod();
    if (this.safePeriod || lasts === 0) return false;
    this.safePeriod = { until: -Infinity, leases: 0 };
    return true;
  }

  /**
   * Remembers the list and prolongs the safe period, once the reply is proven to come from the
   * primary.
   */
  proven(reply: HeartbeatReply, sentAt: number): void {
    const { safePeriod } = this;
    if (reply !== this.last?.reply || !safePeriod) return;
    const { listName, version, count, longestGrace, goodFor } = reply;
    const until = sentAt + goodFor;
    if (reply.isComplete) {
      this.memory = {
        read: { listName, version, count, longestGrace },
        until: until - DRIFT * goodFor,
      };
    }
    if (!reply.isAcknowledged || goodFor === 0) return;
    this.acknowledged = { until, goodFor };
    safePeriod.until = until;
  }

  /** Stops prolonging the safe period, because the server may have lost the leases that have it. */
  endSafePeriod(): void {
    const now = performance.now();
    if (this.safePeriod) this.formerPeriods.push(this.safePeriod);
    this.formerPeriods = this.formerPeriods.filter(({ until }) => until > now);
    this.safePeriod = undefined;
  }

  /** For a new server, whose clock and list can't be compared with the last reply. */
  forgetLastHeartbeat(): void {
    this.last = undefined;
  }

  /**
   * Takes an app that holds nothing off the list. It forgets the list too: an app that joins later
   * is not in that memory, so a check-in with it could end a grace without that app.
   */
  leave(): void {
    this.endSafePeriod();
    this.acknowledged = { until: -Infinity, goodFor: 0 };
    this.memory = undefined;
    if (this.last) this.last.ends = 0;
  }

  /** Gives nothing while a held lease has yet to be renewed or taken back on the new member list. */
  private checkIn(): MemberReport['checkIn'] {
    const { memory, last, formerPeriods } = this;
    if (!memory || !last || formerPeriods.some(({ leases }) => leases > 0)) return undefined;
    // Ends the old periods at once. A grant from before the loss may still be waiting for its
    // proof, and must not rely on one after the check-in.
    for (const safePeriod of formerPeriods) safePeriod.until = -Infinity;
    // The end is counted from the last reply's time, so a check-in that is slow on its way gains
    // none.
    return {
      listName: last.reply.listName,
      ends: Math.floor(last.reply.now + memory.until - last.receivedAt),
    };
  }
}
