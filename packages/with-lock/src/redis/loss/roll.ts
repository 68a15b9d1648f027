import { randomUUID } from 'node:crypto';
import { BEAT } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Graces } from './graces.js';
import type { Beat, BeatReply, NewRoll, Ruling, Sighting } from '../history/messages.js';
import { QuestionLane, type Answer } from './question-lane.js';
import type { Surroundings } from './surroundings.js';
import { mayBeBrief, type Evidence } from './verdict.js';

/** What a beat needs to know that the server's history does not have. */
export interface Purpose {
  readonly leaves: boolean;
  readonly hasReadInfo: boolean;
  readonly ruling?: Ruling;
}

/** Puts what this app knows of a server into beats, and into evidence. */
export class Roll {
  readonly lane: QuestionLane;

  constructor(
    private readonly session: Surroundings,
    private readonly graces: Graces,
  ) {
    this.lane = new QuestionLane(session);
  }

  /** The slot of the server's roll, and a second one that is used while the first migrates. */
  slotsOf(server: Server): number[] {
    const { onlySlot } = this.session.layout;
    return onlySlot === undefined ? this.session.topology.ownSlotsOf(server) : [onlySlot];
  }

  beat(server: Server, slot: number, purpose: Purpose): Promise<Answer<BeatReply | Sighting>> {
    const { layout } = this.session;
    const beat = this.beatFor(server, slot, purpose);
    // Others may forget the app as soon as this arrives, even if its reply never does.
    if (purpose.leaves) server.history.membership.leave();
    const roll = layout.rollKey(slot);
    if (!layout.hasOneSlot) return this.lane.ask(server, slot, BEAT.forManySlots, [roll], beat);
    const keys = [layout.stateKey(slot), layout.ledgerKey(slot), roll];
    return this.lane.ask(server, slot, BEAT.forOneSlot, keys, beat);
  }

  /** @param askedAt When the beat that gave the sighting was sent. */
  evidence(server: Server, slot: number, found: Sighting, askedAt: number): Evidence {
    const { topology } = this.session;
    const history = server.history;
    const { era, eviction, membership, lostAfter } = history;
    // The server read its clock after we had asked, so no time comes out too early.
    const onItsClock = (time: number): number => Math.ceil(found.now - Math.max(askedAt - time, 0));
    // A lease that is older than a whole grace is trusted by nobody.
    const isRecent = askedAt - lostAfter < this.graces.wholeLength(server);
    return {
      found,
      server: {
        identity: era.info.identity ?? '',
        showsEveryEra: era.info.showsEveryEra,
        wasPromoted: era.info.promoted && era.info.showsEveryEra,
        since: onItsClock(era.since),
        mayEvict: eviction.needsLedger,
        hasEvicted: eviction.hasEvicted,
        overlap: topology.overlap,
      },
      app: {
        lastBeat: membership.lastBeatIn(slot),
        ledger: eviction.ledgerSince,
        memory: membership.remembered,
        lostAfter: isRecent ? onItsClock(lostAfter) : -Infinity,
        hasSeenNoLoss: history.hasSeenNoLoss,
        hasUsedEarlierEra: history.hasUsedEarlierEra,
        isTest: this.graces.isTest,
        restartGrace: this.graces.own,
      },
    };
  }

  private beatFor(server: Server, slot: number, { leaves, hasReadInfo, ruling }: Purpose): Beat {
    const { layout, topology } = this.session;
    const { era, membership, eviction, hasUsedEarlierEra } = server.history;
    const { overlap, shape } = topology;
    return {
      ...membership.toBeat(slot, overlap),
      last: era.state.is === 'unchecked' ? undefined : membership.lastBeatIn(slot),
      ruling,
      hasUsedEarlierEra,
      mayBeBrief: mayBeBrief({ app: { hasUsedEarlierEra, isTest: this.graces.isTest } }),
      process: layout.processId,
      grace: this.graces.own,
      overlap,
      shape,
      leaves,
      hasReadInfo,
      mayEvict: eviction.needsLedger,
      mayTake: eviction.mayTake,
      evictions: this.graces.guardsLedgerOf(server) ? eviction.oldCount : '',
    };
  }
}

export function rulingOn({ roll, ledger }: Sighting, newRoll: NewRoll | undefined): Ruling {
  const isOpen = roll?.isOpen ?? false;
  return { roll: roll?.name ?? '', isOpen, ledger, newRoll, newName: newRoll ? randomUUID() : '' };
}
