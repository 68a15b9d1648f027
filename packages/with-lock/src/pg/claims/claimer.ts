import { setTimeout as sleep } from 'node:timers/promises';
import type { Stake } from '../stake.js';
import { Batcher } from './batcher.js';
import type { Line } from './line.js';
import { look, raise, type Bid, type Sighting } from './rows.js';

const FIRST_PAUSE = 2;
const LONGEST_PAUSE = 50;

/**
 * Gets stakes into their rows. A blocked claim polls, and does not wait in the server. So it needs no
 * connection to itself, holds no other claim up, and is gone as soon as its call is.
 */
export class Claimer {
  private readonly firstBids: Batcher<Bid, boolean>;
  /** One blocked key fails its whole batch, so retries travel apart from first bids. */
  private readonly laterBids: Batcher<Bid, boolean>;
  private readonly looks: Batcher<Stake, Sighting | undefined>;

  constructor(private readonly line: Line) {
    const send = async (bids: Bid[]): Promise<(bid: Bid) => boolean> => {
      const wanted = bids.filter(({ stake }) => stake.isWanted);
      const raised = wanted.length > 0 ? await raise(line, wanted) : undefined;
      return ({ stake }) => raised?.has(stake.token) === true;
    };
    this.firstBids = new Batcher(send);
    this.laterBids = new Batcher(send);
    this.looks = new Batcher(async (stakes) => {
      const sightings = await look(line, stakes);
      return ({ row }) => sightings.get(row);
    });
  }

  /**
   * Resolves to whether the stake got its row. If not, the server is read-only, the holder is stale,
   * or nobody wants the stake any longer.
   */
  async claim(stake: Stake, onBlocked: () => void): Promise<boolean> {
    // Work that has begun may have been overtaken by a holder whose row is gone again.
    if (stake.state === 'standing' && !(await stake.isStillHeld())) return false;
    if (await this.firstBids.add({ stake })) return true;
    for (let pause = FIRST_PAUSE; stake.isWanted && !this.line.isReadOnly;) {
      const row = await this.looks.add(stake);
      if (row?.token === stake.token) return true;
      if (row?.isLocked) {
        onBlocked();
        await sleep(pause, undefined, { ref: false });
        pause = Math.min(pause * 2, LONGEST_PAUSE);
        continue;
      }
      const isOutranked = row !== undefined && row.fence > stake.fence;
      if (isOutranked && !(await mayPass(stake))) return false;
      if (await this.laterBids.add({ stake, over: isOutranked ? row.token : undefined }))
        return true;
    }
    return false;
  }
}

/**
 * A higher fence in the row means that we are stale, or that fences have fallen, as after a flush
 * with Redis's clock set back. If Redis still names us now, that row is from before our grant.
 */
async function mayPass(stake: Stake): Promise<boolean> {
  return stake.state === 'new' && !stake.isReaders && (await stake.isStillHeld());
}
