import { randomUUID } from 'node:crypto';
import { BEAT, WITNESS } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Graces } from './graces.js';
import type { RollLoss } from './history.js';
import type { Cover } from './membership.js';
import type { Beat, BeatReply, WitnessQuestion, WitnessReply } from './messages.js';
import { QuestionLane, type Answer } from './question-lane.js';
import type { Surroundings } from './surroundings.js';

/** What a beat needs to know that the server's history does not have. */
export interface Findings {
  readonly hasReadInfo: boolean;
  readonly witness: WitnessReply | null;
  readonly rollLoss: RollLoss;
}

const NO_FINDINGS: Findings = { hasReadInfo: false, witness: null, rollLoss: 'none' };

/** Sends beats and reads the witness, with what this app knows of the server. */
export class Roll {
  readonly lane: QuestionLane;

  /**
   * @param olderGrace For how long a process of 0.2 with this app's options trusts a lease.
   * @param coversInUse Gives the covers of the held leases.
   */
  constructor(
    private readonly session: Surroundings,
    private readonly graces: Graces,
    private readonly olderGrace: number,
    private readonly coversInUse: () => Set<Cover | undefined>,
  ) {
    this.lane = new QuestionLane(session);
  }

  /** The slot of the server's roll, and a second one that is used while the first migrates. */
  slotsOf(server: Server): number[] {
    const { onlySlot } = this.session.layout;
    return onlySlot === undefined ? this.session.topology.ownSlotsOf(server) : [onlySlot];
  }

  beat(server: Server, slot: number, findings: Findings): Promise<Answer<BeatReply>> {
    return this.send(server, slot, this.beatFor(server, slot, findings));
  }

  leave(server: Server): void {
    const { membership } = this.session.histories.of(server);
    const { slot } = membership;
    if (slot === undefined) return;
    const beat = { ...this.beatFor(server, slot, NO_FINDINGS), leaves: true };
    membership.leave();
    if (!server.outage) void this.send(server, slot, beat);
  }

  /** As in 0.2, the witness is in the server's first slot, or in its last while that migrates. */
  async askWitness(server: Server): Promise<Answer<WitnessReply>> {
    const { layout, topology, histories } = this.session;
    const { info, reply, since, state, hasOlder } = histories.eraOf(server);
    const now = performance.now();
    const graceLeft = state.is === 'grace' ? Math.max(Math.ceil(state.endsAt - now), 0) : 0;
    const era = reply && { name: reply.roll, age: Math.ceil(now - since), graceLeft, hasOlder };
    const question: WitnessQuestion = {
      server: info.identity ?? '',
      era: state.is === 'unchecked' ? undefined : era,
    };
    const { onlySlot } = layout;
    for (const slot of onlySlot === undefined ? topology.slotsOf(server) : [onlySlot]) {
      const keys = [layout.ledgerKey(slot)];
      const answer = await this.lane.ask<WitnessReply>(server, slot, WITNESS, keys, question);
      if (answer.kind !== 'migrating') return answer;
    }
    return { kind: 'migrating' };
  }

  private send(server: Server, slot: number, beat: Beat): Promise<Answer<BeatReply>> {
    const { layout } = this.session;
    const roll = layout.rollKey(slot);
    if (!layout.hasOneSlot) return this.lane.ask(server, slot, BEAT.forManySlots, [roll], beat);
    const keys = [layout.stateKey(slot), layout.ledgerKey(slot), roll];
    return this.lane.ask(server, slot, BEAT.forOneSlot, keys, beat);
  }

  private beatFor(server: Server, slot: number, findings: Findings): Beat {
    const { layout, topology, histories } = this.session;
    const history = histories.of(server);
    const { membership, eviction } = history;
    const { overlap, shape } = topology;
    const lostAgo = Math.ceil(performance.now() - history.lostAfter);
    return {
      ...history.toBeat(findings.witness, findings.rollLoss, this.olderGrace),
      ...membership.toBeat(slot, overlap, this.coversInUse),
      lostAgo: lostAgo < this.graces.wholeLength(server) ? lostAgo : undefined,
      process: layout.processId,
      grace: this.graces.own,
      overlap,
      shape,
      leaves: false,
      hasReadInfo: findings.hasReadInfo,
      newName: findings.hasReadInfo ? randomUUID() : '',
      mayEvict: eviction.needsLedger,
      mayTake: eviction.mayTake,
      hasEvicted: eviction.hasEvicted,
      evictions: this.graces.guardsLedgerOf(server) ? eviction.oldCount : '',
      ledger: eviction.ledgerSince,
    };
  }
}
