import { setTimeout as sleep } from 'node:timers/promises';
import type { Random } from '../random.js';
import { LEADER, MODULE_WAIT, SEAT, type Settings } from '../settings.js';
import type { Caller } from './caller.js';
import type { Extras, Work } from './lock.js';

/** Stands for leader, and steps down after one term. */
export class Candidate {
  constructor(
    private readonly extras: Extras,
    private readonly caller: Caller,
    private readonly settings: Settings,
  ) {}

  /** Standing by is not a call, as it neither fails nor has a deadline. */
  stand(random: Random, stop: AbortSignal): Promise<void> {
    const job = { keys: [LEADER], wait: 0, work: random.between([0.2, 1.5]) * this.settings.ttl };
    const term: Work = (held) =>
      this.caller.call(job, { take: (work) => work(held).then(() => held.assertHeld()) });
    return this.extras.leadOnce(LEADER, term, stop);
  }
}

/** Swaps the seat for tickets, and tries those that any worker has made. */
export class TicketTrader {
  constructor(
    private readonly extras: Extras,
    private readonly caller: Caller,
    private readonly settings: Settings,
    private readonly publish: (ticket: string) => void,
  ) {}

  async issue(random: Random): Promise<void> {
    await sleep(random.between([500, 1_500]));
    const job = { keys: [SEAT], wait: 0, work: random.between([0, 20]) };
    await this.caller.call(job, {
      take: (work) => this.extras.detach(job, work, this.settings.ttl).then(this.publish),
    });
  }

  /** Most workers race for a ticket at the same moment, and the others try it later. */
  async redeem(ticket: string, random: Random): Promise<void> {
    const { ttl } = this.settings;
    await sleep(random.chance(0.6) ? ttl / 10 : random.between([0.1, 1]) * ttl);
    const job = { keys: [SEAT], wait: MODULE_WAIT, work: random.between([0, 0.1]) * ttl, ticket };
    await this.caller.call(job, { take: (work) => this.extras.resume(ticket, work) });
  }
}
