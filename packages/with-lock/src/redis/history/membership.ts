import type { BeatOfMember, BeatReply, LastBeat, RollMemory } from './messages.js';

/** The server's clock may run this much faster than ours. */
const DRIFT = 0.01;

/**
 * The time until which no grace can end without this app. Leases share the object, so each beat
 * prolongs it for all of them, for as long as the roll stays the same.
 */
export interface Cover {
  until: number;
  /** How many held leases have it. */
  leases: number;
}

interface Heard {
  readonly reply: BeatReply;
  readonly slot: number;
  readonly heardAt: number;
  /** When the app's entry ends after this beat, on the server's clock. It is 0 once the app has left. */
  ends: number;
}

/** This app's place on the roll of a primary and its successors. Times are on our own clock. */
export class Membership {
  /** The cover that a lease gets if it is confirmed now. It begins with a roll's first reply, and lasts once the app is known. */
  cover: Cover | undefined;
  /** The covers of earlier rolls. A lease that still has one has not been renewed on the present roll. */
  private formerCovers: Cover[] = [];
  private known = { until: -Infinity, goodFor: 0 };
  /** What the app last read on an open roll. After a loss, it checks in with this. */
  private memory: { readonly read: RollMemory; readonly until: number } | undefined;
  private last: Heard | undefined;

  /** The slot of the roll that the app is on, if it is on one. */
  get slot(): number | undefined {
    return this.last?.ends ? this.last.slot : undefined;
  }

  get isKnown(): boolean {
    return this.cover !== undefined && this.cover.until > -Infinity;
  }

  /** Nothing once the app's entry on that roll may have expired. */
  get remembered(): RollMemory | undefined {
    const { memory } = this;
    return memory && performance.now() < memory.until ? memory.read : undefined;
  }

  get longestGrace(): number | undefined {
    return this.memory?.read.longest;
  }

  /** Whether the roll has been replaced, and the app has yet to check in at the new one. */
  get owesCheckIn(): boolean {
    const { remembered, last } = this;
    if (!remembered || !last) return false;
    return remembered.roll !== last.reply.roll && !last.reply.isOpen && !last.reply.hasCheckedIn;
  }

  lastBeatIn(slot: number): LastBeat | undefined {
    const { last } = this;
    if (last?.slot !== slot) return undefined;
    return { roll: last.reply.roll, seen: last.reply.now, ends: last.ends };
  }

  toBeat(slot: number, overlap: number): BeatOfMember {
    const now = performance.now();
    const { last, known } = this;
    return {
      // The app claims to be known only if that outlasts the overlap. For so long, a replaced
      // primary may still show others a roll from which this app has expired.
      knownFor: known.until > now + overlap ? known.goodFor : 0,
      memory: this.remembered,
      checkIn: last?.slot === slot && this.owesCheckIn ? this.checkIn() : undefined,
    };
  }

  /**
   * Notes the reply to a beat. Gives whether a new cover has begun, which each lease must be renewed to get.
   *
   * @param lasts For how long the app's entry lasts, or 0 if it has left.
   */
  heard(reply: BeatReply, slot: number, lasts: number): boolean {
    const before = this.last?.reply;
    this.last = { reply, slot, heardAt: performance.now(), ends: lasts && reply.now + lasts };
    if (reply.roll !== before?.roll || reply.joined !== before.joined) this.endCover();
    if (this.cover || lasts === 0) return false;
    this.cover = { until: -Infinity, leases: 0 };
    return true;
  }

  /** Relies on a reply whose server is proven to be the primary. */
  proven(reply: BeatReply, sentAt: number): void {
    const { cover } = this;
    if (reply !== this.last?.reply || !cover) return;
    const { roll, version, count, longest, goodFor } = reply;
    const until = sentAt + goodFor;
    if (reply.isOpen) {
      this.memory = { read: { roll, version, count, longest }, until: until - DRIFT * goodFor };
    }
    if (!reply.isKnown || goodFor === 0) return;
    this.known = { until, goodFor };
    cover.until = until;
  }

  /** Stops prolonging the cover, because the server may have lost the leases that have it. */
  endCover(): void {
    const now = performance.now();
    if (this.cover) this.formerCovers.push(this.cover);
    this.formerCovers = this.formerCovers.filter(({ until }) => until > now);
    this.cover = undefined;
  }

  /** For a new server, whose clock and roll can't be compared with the last reply. */
  forgetLastBeat(): void {
    this.last = undefined;
  }

  /**
   * Takes an app that holds nothing off the roll. It forgets the roll too: an app that joins later
   * is not in that memory, so a check-in with it could end a grace without that app.
   */
  leave(): void {
    this.endCover();
    this.known = { until: -Infinity, goodFor: 0 };
    this.memory = undefined;
    if (this.last) this.last.ends = 0;
  }

  /** Gives nothing while a held lease has yet to be renewed or taken back on the new roll. */
  private checkIn(): BeatOfMember['checkIn'] {
    const { memory, last, formerCovers } = this;
    if (!memory || !last || formerCovers.some(({ leases }) => leases > 0)) return undefined;
    // Voids the old covers. A grant from before the loss may still be waiting for its proof, and
    // must not rely on one after the check-in.
    for (const cover of formerCovers) cover.until = -Infinity;
    // The end is counted from the last reply's time, so a check-in that is slow on its way gains no
    // time.
    return {
      roll: last.reply.roll,
      ends: Math.floor(last.reply.now + memory.until - last.heardAt),
    };
  }
}
