import type { BeatOfMember, BeatReply, RollMemory } from './messages.js';

/** The server's clock may run this much faster than ours. */
const DRIFT = 0.01;

/** Until then no grace can end without this app. Each beat prolongs it, while the roll stays the same. */
export interface Cover {
  until: number;
}

interface LastBeat {
  readonly reply: BeatReply;
  readonly slot: number;
  readonly heardAt: number;
  /** When it left the app's entry to end, on the server's clock. It is 0 once the app has left. */
  ends: number;
}

/** This app's place on the roll of one primary, and of those that follow it. Times are this process's. */
export class Membership {
  /** What a lease that is confirmed now can rely on. There is none until the app is known. */
  cover: Cover | undefined;
  /** Leases that have one of these were confirmed before the present roll was heard of. */
  private formerCovers: Cover[] = [];
  private known = { until: -Infinity, goodFor: 0 };
  private memory: { readonly read: RollMemory; readonly until: number } | undefined;
  private last: LastBeat | undefined;

  /** The slot of the roll that the app is on, if it is on one. */
  get slot(): number | undefined {
    return this.last?.ends ? this.last.slot : undefined;
  }

  get longestGrace(): number | undefined {
    return this.memory?.read.longest;
  }

  /** Whether it has yet to check in at the roll that it last heard of. */
  get owesCheckIn(): boolean {
    const { memory, last } = this;
    if (!memory || !last || performance.now() >= memory.until) return false;
    return memory.read.roll !== last.reply.roll && !last.reply.isOpen && !last.reply.hasCheckedIn;
  }

  /** @param coversInUse Those of the leases that are held. It is read only if a check-in is due. */
  toBeat(slot: number, overlap: number, coversInUse: () => Set<Cover | undefined>): BeatOfMember {
    const now = performance.now();
    const { memory, last, known } = this;
    const isSameSlot = last?.slot === slot;
    return {
      last: isSameSlot
        ? { roll: last.reply.roll, seen: last.reply.now, ends: last.ends }
        : undefined,
      // A replaced primary may show its roll to others for the overlap, and by then without this app.
      knownFor: known.until > now + overlap ? known.goodFor : 0,
      memory: memory && now < memory.until ? memory.read : undefined,
      checkIn: isSameSlot && this.owesCheckIn ? this.checkIn(coversInUse()) : undefined,
    };
  }

  /** Gives whether the roll is another than before. */
  heard(reply: BeatReply, slot: number, grace: number): boolean {
    const before = this.last?.reply;
    this.last = { reply, slot, heardAt: performance.now(), ends: reply.now + grace };
    if (reply.roll !== before?.roll || reply.joined !== before.joined) this.endCover();
    return reply.roll !== before?.roll;
  }

  /** The server that gave the reply was the primary. Gives whether a cover has begun. */
  proven(reply: BeatReply, sentAt: number): boolean {
    if (reply !== this.last?.reply || this.slot === undefined) return false;
    const { roll, version, count, longest, goodFor } = reply;
    const until = sentAt + goodFor;
    if (reply.isOpen) {
      this.memory = { read: { roll, version, count, longest }, until: until - DRIFT * goodFor };
    }
    if (!reply.isKnown || goodFor === 0) return false;
    const isNew = this.cover === undefined;
    this.known = { until, goodFor };
    (this.cover ??= { until }).until = until;
    return isNew;
  }

  /** The server may have lost leases, so those that it has confirmed so far gain no more time. */
  endCover(): void {
    const now = performance.now();
    if (this.cover) this.formerCovers.push(this.cover);
    this.formerCovers = this.formerCovers.filter(({ until }) => until > now);
    this.cover = undefined;
  }

  /** The server is another, whose clock and roll have nothing to do with the last reply. */
  forgetLastBeat(): void {
    this.last = undefined;
  }

  /** The app holds nothing. Once it is off the roll, what it remembers could pass a newcomer over. */
  leave(): void {
    this.endCover();
    this.known = { until: -Infinity, goodFor: 0 };
    this.memory = undefined;
    if (this.last) this.last.ends = 0;
  }

  private checkIn(coversInUse: Set<Cover | undefined>): BeatOfMember['checkIn'] {
    const { memory, last, formerCovers } = this;
    if (!memory || !last || formerCovers.some((cover) => coversInUse.has(cover))) return undefined;
    // A grant from before the loss may still be waiting for its proof.
    for (const cover of formerCovers) cover.until = -Infinity;
    // Counted from a reply, so that a check-in which is slow on its way gains no time.
    return {
      roll: last.reply.roll,
      ends: Math.floor(last.reply.now + memory.until - last.heardAt),
    };
  }
}
