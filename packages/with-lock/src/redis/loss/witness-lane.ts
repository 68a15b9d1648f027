import { randomUUID } from 'node:crypto';
import type { Layout } from '../format/layout.js';
import type { Batch, Delivery, ScriptCall } from '../requests/lane.js';
import { Lane, Request } from '../requests/lane.js';
import { WITNESS } from '../scripts/scripts.js';
import type { Server } from '../servers/server.js';
import type { Era, Testimony } from './era.js';
import type { Surroundings } from './surroundings.js';

/** `stale` if the era or what this process needs of it has changed on the way. */
export type WitnessAnswer = Testimony | Error | 'stale' | 'migrating';

class Check extends Request {
  sentIn: Era['state'] | undefined;

  constructor(
    layout: Layout,
    slot: number,
    patience: number,
    readonly server: Server,
    readonly answer: (answer: WitnessAnswer) => void,
  ) {
    super(layout, '', patience, slot);
  }
}

/** Asks the witness in one of a server's slots about the server's era. */
export class WitnessLane extends Lane<Check> {
  /** Another node's answer would say nothing about this one. */
  override readonly followsKeys = false;

  constructor(
    private readonly session: Surroundings,
    private readonly grace: number,
    private readonly patience: number,
  ) {
    super(session.layout);
  }

  submit(server: Server, slot: number, answer: (answer: WitnessAnswer) => void): void {
    this.session.dispatcher.submit(
      this,
      new Check(this.layout, slot, this.patience, server, answer),
    );
  }

  override canJoin(): boolean {
    return false;
  }

  encode([check]: Batch<Check>, server: Server): ScriptCall {
    const { eras } = this.session;
    const [era, eviction] = [eras.of(server), eras.evictionOf(server)];
    const now = performance.now();
    check.sentIn = era.state;
    const argv = [
      era.identity ?? '',
      randomUUID(),
      Math.floor(now - era.since),
      server.info.uptime,
      this.grace,
      era.isOnThisMachine ? 1 : 0,
      Math.ceil(era.owed(this.grace, now)),
      era.witness?.name ?? '',
      era.witness?.seen ?? 0,
      eviction.mayTake === 'all' ? eviction.oldCount : '',
    ];
    const keys = [this.layout.stateKey(check.slot), this.layout.ledgerKey(check.slot)];
    return { script: WITNESS, args: ['', '2', ...keys, ...argv.map(String)] };
  }

  answered([check]: Batch<Check>, reply: unknown, { server }: Delivery): void {
    const [name, seen, age, graceLeft, ledgerSince] = reply as [
      string,
      number,
      number,
      number,
      number,
    ];
    const isCurrent =
      server === check.server && this.session.eras.of(server).state === check.sentIn;
    check.answer(isCurrent ? { name, seen, age, graceLeft, ledgerSince } : 'stale');
  }

  override split(batch: Batch<Check>): Check[] {
    if (this.layout.hasOneSlot) return batch;
    batch[0].answer('migrating');
    return [];
  }

  failed({ answer }: Check, cause: Error): void {
    answer(cause);
  }
}
