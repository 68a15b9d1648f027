import { isSameShare } from '../../lock/store/share.js';
import type { AcquireRequest, Busy, Share } from '../../lock/store/store.js';

/** How often a waiting process asks again when nothing wakes it. */
export const RECHECK_INTERVAL = 500;
/** A process that waits for many keys rechecks each less often, so that it can't overload Redis. */
const RECHECKS_A_MILLISECOND = 8;
const LONGEST_PAUSE = 10_000;

/** This process's place in a key's queue. */
export interface Place {
  readonly share: Share | undefined;
  /** The answer that came with it. */
  readonly busy: Busy;
  /** The place was made long enough for this pause between two rechecks. */
  readonly pause: number;
  /** When the next recheck is due. */
  dueAt: number;
  /** From then on the place must be asked for again, or it lapses. */
  goodUntil: number;
}

/** The keys that this process has been refused, and still asks for. */
export class AwaitedKeys {
  /** How many requests for a key have yet to be answered. */
  unanswered = 0;
  private readonly places = new Map<string, Place | undefined>();

  /** The shortest time between two rechecks of one key. */
  get pause(): number {
    const keys = Math.max(this.places.size, this.unanswered);
    return Math.min(Math.floor(keys / RECHECKS_A_MILLISECOND), LONGEST_PAUSE);
  }

  /** @param place Nothing if the request failed or took none. An earlier place then still counts. */
  refused(key: string, place?: Place): void {
    if (!place) this.distrust(key);
    if (place || !this.places.has(key)) this.places.set(key, place);
  }

  /** Returns whether the process had a place. */
  remove(key: string): boolean {
    if (this.places.size === 0) return false;
    const place = this.places.get(key);
    this.places.delete(key);
    return place !== undefined;
  }

  /** Makes the next request for the key a full acquire, and not just a recheck. */
  distrust(key: string): void {
    const place = this.places.get(key);
    if (place) place.goodUntil = 0;
  }

  distrustAll(): void {
    for (const key of this.places.keys()) this.distrust(key);
  }

  /** The key's place, if this request is only its regular recheck, and the place is still good. */
  placeRecheckedBy({ key, share }: AcquireRequest): Place | undefined {
    const place = this.places.size > 0 ? this.places.get(key) : undefined;
    if (!place || !isSameShare(share, place.share)) return undefined;
    const now = performance.now();
    return now >= place.dueAt && now < place.goodUntil ? place : undefined;
  }
}
